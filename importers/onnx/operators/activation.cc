// Activation functions and the softmax family.
#include <limits>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Translation import_elu(NodeReader& node) {
  return translate_unary({Fn::Elu, node.real("alpha", 1)});
}

Translation import_leaky_relu(NodeReader& node) {
  return translate_unary({Fn::LeakyRelu, node.real("alpha", 0.01F)});
}

Translation import_thresholded_relu(NodeReader& node) {
  return translate_unary({Fn::ThresholdedRelu, node.real("alpha", 1)});
}

Translation import_hard_sigmoid(NodeReader& node) {
  return translate_unary({Fn::HardSigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)});
}

Translation import_swish(NodeReader& node) {
  return translate_unary({Fn::Swish, node.real("alpha", 1)});
}

Translation import_gelu(NodeReader& node) {
  return translate_unary(
      {node.choice<Fn>("approximate", {{"none", Fn::Gelu}, {"tanh", Fn::GeluTanh}})});
}

Translation import_selu(NodeReader& node) {
  const float alpha = node.real("alpha", 1.67326319F);
  const float gamma = node.real("gamma", 1.05070102F);
  return [=](const Exprs& in) {
    return cast(unary(Fn::Elu, widened(in[0]), alpha) * gamma, in[0].dtype());
  };
}

Translation import_celu(NodeReader& node) {
  const float alpha = node.real("alpha", 1);
  return [=](const Exprs& in) {
    const Expr x = widened(in[0]);
    const Expr curve =
        alpha > 0 ? unary(Fn::Elu, x / alpha, alpha) : (unary(Fn::Exp, x / alpha) - 1.0) * alpha;
    return cast(select(x < 0.0, curve, x), in[0].dtype());
  };
}

Translation import_mish(NodeReader&) {
  return [](const Exprs& in) {
    const Expr x = widened(in[0]);
    return cast(x * unary(Fn::Tanh, unary(Fn::Softplus, x)), in[0].dtype());
  };
}

Translation import_shrink(NodeReader& node) {
  const float bias = node.real("bias", 0);
  const float threshold = node.real("lambd", 0.5F);
  return [=](const Exprs& in) {
    const Expr x = is_float(in[0].dtype()) ? widened(in[0]) : cast(in[0], DType::float64);
    const Expr above = select(threshold < x, x - bias, scalar_like(x, 0));
    return cast(select(x < -threshold, x + bias, above), in[0].dtype());
  };
}

Translation import_prelu(NodeReader& node) {
  const bool slope_per_channel = node.opset() < 7;
  return [=](const Exprs& in) {
    Expr slope = in[1];
    if (slope_per_channel && slope.rank() == 1) {
      slope = unsqueeze(slope, axis_range(1, in[0].rank() - 1));
    }
    return binary(Fn::PRelu, in[0], expect_broadcast_to(slope, in[0].shape(), "slope"));
  };
}

// The value of a bound, if it is absent or a constant that a float holds exactly.
std::optional<float> constant_bound(const Expr& bound, float absent) {
  if (!bound) return absent;
  if (bound.constant() == nullptr) return std::nullopt;
  const double value = bound.constant()->to_doubles().at(0);
  if (static_cast<float>(value) != value) return std::nullopt;
  return static_cast<float>(value);
}

Expr clip(Expr x, Expr low, Expr high) {
  if (low) low = as_scalar(low, "min");
  if (high) high = as_scalar(high, "max");
  const std::optional<float> from = constant_bound(low, -kInfinity);
  const std::optional<float> to = constant_bound(high, kInfinity);
  if (is_float(x.dtype()) && from && to && *from <= *to) return unary(Fn::Clip, x, *from, *to);
  if (low) x = binary(Fn::Max, x, low);
  return high ? binary(Fn::Min, x, high) : x;
}

Translation import_clip(NodeReader& node) {
  if (node.opset() >= 11) return [](const Exprs& in) { return clip(in[0], in[1], in[2]); };
  if (node.input_count() > 1) invalid("before opset 11, its bounds are attributes");
  const float low = node.real("min", std::numeric_limits<float>::lowest());
  const float high = node.real("max", std::numeric_limits<float>::max());
  return [=](const Exprs& in) {
    return clip(in[0], scalar_like(in[0], low), scalar_like(in[0], high));
  };
}

Expr softmax(const Expr& x, int axis) { return x.builder().emit(Softmax{axis, false}, {x}); }
Expr log_softmax(const Expr& x, int axis) { return x.builder().emit(Softmax{axis, true}, {x}); }

Expr hardmax(const Expr& x, int axis) {
  if (x.size() == 0) return x;
  const Expr best = x.builder().emit(ArgReduce{Fn::Max, axis}, {x});
  const Expr positions = iota_along(x.builder(), x.dim(axis), axis, x.rank());
  return cast(binary(Fn::Equal, positions, best), x.dtype());
}

// Before opset 13 these work on all the axes from `axis` on, as one.
template <Expr (*kFormula)(const Expr&, int)>
Translation import_along_axis(NodeReader& node) {
  const bool flattens = node.opset() < 13;
  const std::int64_t given_axis = node.integer("axis", flattens ? 1 : -1);
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    const int axis = x.axis(given_axis);
    if (!flattens) return kFormula(x, axis);
    const Shape rows =
        joined(subshape(x.shape(), 0, axis), {product(subshape(x.shape(), axis, x.rank()))});
    return reshape(kFormula(reshape(x, rows), axis), x.shape());
  };
}

constexpr Operator kActivationOperators[] = {
    {"Celu", 12, {1, 1}, 1, import_celu},
    {"Clip", 1, {1, 3}, 1, import_clip},
    {"Elu", 1, {1, 1}, 1, import_elu},
    {"Gelu", 20, {1, 1}, 1, import_gelu},
    {"HardSigmoid", 1, {1, 1}, 1, import_hard_sigmoid},
    {"HardSwish", 14, {1, 1}, 1, import_unary<Fn::HardSwish>},
    {"Hardmax", 1, {1, 1}, 1, import_along_axis<hardmax>},
    {"LeakyRelu", 1, {1, 1}, 1, import_leaky_relu},
    {"LogSoftmax", 1, {1, 1}, 1, import_along_axis<log_softmax>},
    {"Mish", 18, {1, 1}, 1, import_mish},
    {"PRelu", 1, {2, 2}, 1, import_prelu},
    {"Relu", 1, {1, 1}, 1, import_unary<Fn::Relu>},
    {"Selu", 1, {1, 1}, 1, import_selu},
    {"Shrink", 9, {1, 1}, 1, import_shrink},
    {"Sigmoid", 1, {1, 1}, 1, import_unary<Fn::Sigmoid>},
    {"Softmax", 1, {1, 1}, 1, import_along_axis<softmax>},
    {"Softplus", 1, {1, 1}, 1, import_unary<Fn::Softplus>},
    {"Softsign", 1, {1, 1}, 1, import_unary<Fn::Softsign>},
    {"Swish", 24, {1, 1}, 1, import_swish},
    {"Tanh", 1, {1, 1}, 1, import_unary<Fn::Tanh>},
    {"ThresholdedRelu", 10, {1, 1}, 1, import_thresholded_relu},
};

}  // namespace

OperatorTable activation_operators() { return kActivationOperators; }

}  // namespace nnc::importer
