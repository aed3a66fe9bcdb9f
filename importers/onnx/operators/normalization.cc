// Normalizations over batches, layers, groups and neighbouring channels.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

Expr mean_square(const Expr& x, const Extents& axes) { return reduce(Fn::Mean, x * x, axes); }

// BatchNorm in the type of x, widened. Its parameters may each be of another float type.
Expr batch_norm(const Exprs& in, float epsilon) {
  Exprs operands = {widened(in[0])};
  for (std::size_t i = 1; i < in.size(); ++i) {
    expect_float(in[i], "each parameter");
    operands.push_back(cast(in[i], operands[0].dtype()));
  }
  return cast(in[0].builder().emit(BatchNorm{epsilon}, operands), in[0].dtype());
}

// Normalizes by the statistics of the batch itself, and also gives the updated running ones.
Exprs train_batch_norm(const Exprs& in, float epsilon, double momentum) {
  const Expr x = widened(in[0]);
  expect_rank_at_least(x, 2, "the input");
  Extents axes = axis_range(1, x.rank());
  axes[0] = 0;
  const Expr kept_mean = reduce(Fn::Mean, x, axes);
  const Expr mean = squeeze(kept_mean, axes);
  const Expr variance = squeeze(mean_square(x - kept_mean, axes), axes);
  const auto blend = [&](const Expr& running, const Expr& current) {
    return cast(cast(running, x.dtype()) * momentum + current * (1 - momentum), running.dtype());
  };
  return {batch_norm({in[0], in[1], in[2], mean, variance}, epsilon), blend(in[3], mean),
          blend(in[4], variance)};
}

Translation import_batch_norm(NodeReader& node) {
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  const float momentum = node.real("momentum", 0.9F);
  if (node.flag("training_mode")) {
    return [=](const Exprs& in) { return train_batch_norm(in, epsilon, momentum); };
  }
  for (std::size_t i = 1; i < node.output_count(); ++i) {
    if (node.has_output(i)) unsupported("outputs other than Y need training_mode, from opset 14");
  }
  if (node.opset() < 7) node.ignore("is_test");
  const bool per_channel = node.opset() >= 9 || node.flag("spatial", true);
  return [=](const Exprs& in) {
    if (per_channel && in[0].rank() > 1) return batch_norm(in, epsilon);
    // Each element of a sample is a channel of its own.
    Exprs flat = {
        reshape(in[0], {in[0].dim(0), product(subshape(in[0].shape(), 1, in[0].rank()))})};
    for (std::size_t i = 1; i < in.size(); ++i) flat.push_back(reshape(in[i], {in[i].size()}));
    return reshape(batch_norm(flat, epsilon), in[0].shape());
  };
}

// Normalize, with a scale and a bias that need only broadcast to x.
Expr normalize(const Normalize& op, const Expr& x, Expr scale, Expr bias) {
  const Shape normalized = subshape(x.shape(), op.axis, x.rank());
  const auto is_shared_by_rows = [&](const Expr& parameter) {
    return !parameter || parameter.shape().size() <= normalized.size();
  };
  scale = cast(expect_broadcast_to(scale, x.shape(), "the scale"), x.dtype());
  if (bias) bias = cast(expect_broadcast_to(bias, x.shape(), "the bias"), x.dtype());
  if (is_shared_by_rows(scale) && is_shared_by_rows(bias)) {
    return x.builder().emit(op,
                            {x, expand(scale, normalized), bias ? expand(bias, normalized) : bias});
  }
  const Expr scaled = x.builder().emit(op, {x}) * scale;
  return bias ? scaled + bias : scaled;
}

Translation import_layer_norm(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  const DType stash = node.dtype("stash_type").value_or(DType::float32);
  const bool wants_statistics = node.has_output(1) || node.has_output(2);
  return [=](const Exprs& in) {
    const Expr x = widened(in[0]);
    const Expr y = cast(normalize({x.axis(axis), epsilon}, x, in[1], in[2]), in[0].dtype());
    if (!wants_statistics) return Exprs{y};
    const Extents axes = axis_range(x.axis(axis), x.rank());
    const Expr mean = reduce(Fn::Mean, x, axes);
    const Expr deviation = unary(Fn::Sqrt, mean_square(x - mean, axes) + epsilon);
    return Exprs{y, cast(mean, stash), cast(unary(Fn::Reciprocal, deviation), stash)};
  };
}

Translation import_rms_norm(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  node.dtype("stash_type");  // sums are never narrower than float32
  return [=](const Exprs& in) {
    const Expr x = widened(in[0]);
    const Normalize op{.axis = x.axis(axis), .epsilon = epsilon, .center = false};
    return cast(normalize(op, x, in[1], {}), in[1].dtype());
  };
}

// Normalizes each group of channels, and then scales and shifts each channel or each group.
Expr group_norm(const Exprs& in, const Dim& groups, float epsilon, bool parameters_per_group) {
  Builder& builder = in[0].builder();
  const Expr x = widened(in[0]);
  const Dim channels = groups == x.dim(1) ? 1 : x.dim(1) / groups;
  builder.require_equal(x.dim(1), channels * groups, "the number of channels");
  const Dim group_size = channels * product(subshape(x.shape(), 2, x.rank()));
  Expr y = builder.emit(Normalize{2, epsilon}, {reshape(x, {x.dim(0), groups, group_size})});
  if (!parameters_per_group) y = reshape(y, x.shape());
  y = builder.emit(BiasScale{1}, {y, widened(in[1]), widened(in[2])});
  return cast(reshape(y, x.shape()), in[0].dtype());
}

Translation import_instance_norm(NodeReader& node) {
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  return [=](const Exprs& in) { return group_norm(in, in[0].dim(1), epsilon, false); };
}

Translation import_group_norm(NodeReader& node) {
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  const std::int64_t groups = positive(node.integer("num_groups"), "num_groups");
  node.dtype("stash_type");  // sums are never narrower than float32
  const bool parameters_per_group = node.opset() < 21;
  return [=](const Exprs& in) { return group_norm(in, groups, epsilon, parameters_per_group); };
}

Translation import_lp_norm(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const std::int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) invalid("p must be 1 or 2, but is {}", p);
  return [=](const Exprs& in) {
    const Expr x = widened(in[0]);
    const Expr norm = p == 1 ? reduce(Fn::Sum, unary(Fn::Abs, x), {axis})
                             : unary(Fn::Sqrt, reduce(Fn::Sum, x * x, {axis}));
    const Expr vanishes = binary(Fn::Equal, norm, scalar_like(x, 0));
    return cast(x / select(vanishes, scalar_like(x, 1), norm), in[0].dtype());
  };
}

Translation import_lrn(NodeReader& node) {
  const double alpha = node.real("alpha", 1e-4F);
  const double beta = node.real("beta", 0.75F);
  const double bias = node.real("bias", 1);
  const std::int64_t size = positive(node.integer("size"), "size");
  return [=](Builder& builder, const Exprs& in) {
    if (in[0].size() == 0) return in[0];
    const Expr x = widened(in[0]);
    const Shape image = {x.dim(0), 1, x.dim(1), product(subshape(x.shape(), 2, x.rank()))};
    const Window channels{{size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}};
    const Expr sums = builder.emit(Pool{Fn::Sum, channels}, {reshape(x * x, image)});
    const Expr base = reshape(sums, x.shape()) * (alpha / static_cast<double>(size)) + bias;
    return cast(x / binary(Fn::Pow, base, scalar_like(x, beta)), in[0].dtype());
  };
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", 1, {5, 5}, 5, import_batch_norm, "training outputs from opset 14"},
    {"GroupNormalization", 18, {3, 3}, 1, import_group_norm},
    {"InstanceNormalization", 1, {3, 3}, 1, import_instance_norm},
    {"LRN", 1, {1, 1}, 1, import_lrn},
    // ONNX Runtime's optimizer writes it into models of any opset.
    {"LayerNormalization", 1, {2, 3}, 3, import_layer_norm},
    {"LpNormalization", 1, {1, 1}, 1, import_lp_norm},
    {"RMSNormalization", 23, {2, 2}, 1, import_rms_norm},
};

}  // namespace

OperatorTable normalization_operators() { return kNormalizationOperators; }

}  // namespace nnc::importer
