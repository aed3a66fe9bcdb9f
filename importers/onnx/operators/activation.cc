// Activation functions and the softmax family.
#include <limits>

#include "core/ops/elementwise.h"
#include "core/ops/reduction.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

template <Fn kFunction>
Translation import_with_alpha(NodeReader& node) {
  return translate_unary({kFunction, node.real("alpha", kFunction == Fn::LeakyRelu ? 0.01F : 1)});
}

Translation import_hard_sigmoid(NodeReader& node) {
  return translate_unary({Fn::HardSigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)});
}

Translation import_gelu(NodeReader& node) {
  return translate_unary(
      {node.choice<Fn>("approximate", {{"none", Fn::Gelu}, {"tanh", Fn::GeluTanh}})});
}

Translation import_selu(NodeReader& node) {
  return call(selu, node.real("alpha", 1.67326319F), node.real("gamma", 1.05070102F));
}

Translation import_celu(NodeReader& node) { return call(celu, node.real("alpha", 1)); }

Translation import_shrink(NodeReader& node) {
  const float bias = node.real("bias", 0);
  const float threshold = node.real("lambd", 0.5F);
  return [=](const Exprs& in) {
    const Expr x = as_float(in[0]);
    const Expr above = select(threshold < x, x - bias, scalar_like(x, 0));
    return cast(select(x < -threshold, x + bias, above), in[0].dtype());
  };
}

Translation import_prelu(NodeReader& node) {
  if (node.opset() >= 7) return call(prelu);
  return [](const Exprs& in) {  // a vector has one slope for each channel
    return prelu(in[0],
                 in[1].rank() == 1 ? unsqueeze(in[1], axis_range(1, in[0].rank() - 1)) : in[1]);
  };
}

Translation import_clip(NodeReader& node) {
  if (node.opset() >= 11) return call(clip);
  if (node.input_count() > 1) invalid("before opset 11, its bounds are attributes");
  const float low = node.real("min", std::numeric_limits<float>::lowest());
  const float high = node.real("max", std::numeric_limits<float>::max());
  return [=](const Exprs& in) {
    return clip(in[0], scalar_like(in[0], low), scalar_like(in[0], high));
  };
}

// Before opset 13 these work on all the axes from `axis` on, as one.
template <Expr (*kFormula)(const Expr&, std::int64_t)>
Translation import_along_axis(NodeReader& node) {
  if (node.opset() >= 13) return call(kFormula, node.integer("axis", -1));
  return call(along_merged_axes, node.integer("axis", 1), kFormula);
}

constexpr Operator kActivationOperators[] = {
    {"Celu", 12, {1, 1}, 1, import_celu},
    {"Clip", 1, {1, 3}, 1, import_clip},
    {"Elu", 1, {1, 1}, 1, import_with_alpha<Fn::Elu>},
    {"Gelu", 20, {1, 1}, 1, import_gelu},
    {"HardSigmoid", 1, {1, 1}, 1, import_hard_sigmoid},
    {"HardSwish", 14, {1, 1}, 1, import_unary<Fn::HardSwish>},
    {"Hardmax", 1, {1, 1}, 1, import_along_axis<hardmax>},
    {"LeakyRelu", 1, {1, 1}, 1, import_with_alpha<Fn::LeakyRelu>},
    {"LogSoftmax", 1, {1, 1}, 1, import_along_axis<log_softmax>},
    {"Mish", 18, {1, 1}, 1, import_call<mish>},
    {"PRelu", 1, {2, 2}, 1, import_prelu},
    {"Relu", 1, {1, 1}, 1, import_unary<Fn::Relu>},
    {"Selu", 1, {1, 1}, 1, import_selu},
    {"Shrink", 9, {1, 1}, 1, import_shrink},
    {"Sigmoid", 1, {1, 1}, 1, import_unary<Fn::Sigmoid>},
    {"Softmax", 1, {1, 1}, 1, import_along_axis<softmax>},
    {"Softplus", 1, {1, 1}, 1, import_unary<Fn::Softplus>},
    {"Softsign", 1, {1, 1}, 1, import_unary<Fn::Softsign>},
    {"Swish", 24, {1, 1}, 1, import_with_alpha<Fn::Swish>},
    {"Tanh", 1, {1, 1}, 1, import_unary<Fn::Tanh>},
    {"ThresholdedRelu", 10, {1, 1}, 1, import_with_alpha<Fn::ThresholdedRelu>},
};

}  // namespace

OperatorTable activation_operators() { return kActivationOperators; }

}  // namespace nnc::importer
