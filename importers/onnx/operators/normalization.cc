// Normalizations over batches, layers, groups and neighbouring channels.
#include "core/ops/normalization.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

float read_epsilon(NodeReader& node) { return node.real("epsilon", 1e-5F); }

Translation import_batch_norm(NodeReader& node) {
  const float epsilon = read_epsilon(node);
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
    Exprs flat = {reshape(in[0], {in[0].dim(0), size_of_axes(in[0], 1, in[0].rank())})};
    for (std::size_t i = 1; i < in.size(); ++i) flat.push_back(flattened(in[i]));
    return reshape(batch_norm(flat, epsilon), in[0].shape());
  };
}

Translation import_layer_norm(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const float epsilon = read_epsilon(node);
  const DType stash = node.dtype("stash_type").value_or(DType::float32);
  const bool wants_statistics = node.has_output(1) || node.has_output(2);
  return [=](const Exprs& in) {
    const Expr y = cast(layer_norm(in[0], in[1], in[2], axis, epsilon), in[0].dtype());
    if (!wants_statistics) return Exprs{y};
    const Exprs statistics = layer_statistics(in[0], axis, epsilon);
    return Exprs{y, cast(statistics[0], stash), cast(statistics[1], stash)};
  };
}

Translation import_rms_norm(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const float epsilon = read_epsilon(node);
  const DType stash = node.dtype("stash_type").value_or(DType::float32);
  const bool wants_deviation = node.has_output(1);
  return [=](const Exprs& in) {
    const Expr y =
        cast(layer_norm(in[0], in[1], {}, axis, epsilon, /*center=*/false), in[1].dtype());
    if (!wants_deviation) return Exprs{y};
    return Exprs{y, cast(layer_statistics(in[0], axis, epsilon, /*center=*/false)[1], stash)};
  };
}

Translation import_instance_norm(NodeReader& node) {
  return [epsilon = read_epsilon(node)](const Exprs& in) {
    return group_norm(in[0], in[1], in[2], in[0].dim(1), epsilon);
  };
}

Translation import_group_norm(NodeReader& node) {
  node.dtype("stash_type");  // sums are never narrower than float32
  const bool parameters_per_group = node.opset() < 21;
  return call(group_norm, positive(node.integer("num_groups"), "num_groups"), read_epsilon(node),
              parameters_per_group);
}

Translation import_lp_norm(NodeReader& node) {
  const std::int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) invalid("p must be 1 or 2, but is {}", p);
  return call(unit_norm, p == 1 ? &l1_norm : &l2_norm, node.integer("axis", -1));
}

Translation import_lrn(NodeReader& node) {
  return call(local_response_norm, positive(node.integer("size"), "size"),
              node.real("alpha", 1e-4F), node.real("beta", 0.75F), node.real("bias", 1));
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
    {"SimplifiedLayerNormalization", 1, {2, 2}, 2, import_rms_norm, "ONNX Runtime's own"},
};

}  // namespace

OperatorTable normalization_operators() { return kNormalizationOperators; }

}  // namespace nnc::importer
