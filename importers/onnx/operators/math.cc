// Arithmetic, comparisons, logic and activations, element by element, and the softmax family.
#include <limits>

#include "core/ops/elementwise.h"
#include "core/ops/reduction.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation translate_unary(const Activation& function) {
  return [=](const Exprs& in) { return unary(function, in[0]); };
}

template <Fn kFunction>
Translation import_unary(NodeReader&) {
  return translate_unary({kFunction});
}

// Old opsets align the second operand with `axis` of the first, rather than with its end.
template <Expr (*kFormula)(const Expr&, const Expr&)>
Translation import_formula(NodeReader& node) {
  std::optional<std::int64_t> axis;
  if (node.opset() < 7) {
    axis = node.find<std::int64_t>("axis");
    if (!node.flag("broadcast")) axis.reset();
  }
  return [=](const Exprs& in) {
    if (!axis) return kFormula(in[0], in[1]);
    const int after = in[0].rank() - in[0].axis(*axis);
    return kFormula(in[0], unsqueeze(in[1], axis_range(in[1].rank(), after)));
  };
}

template <Fn kFunction>
Expr binary_of(const Expr& a, const Expr& b) {
  return binary(kFunction, a, b);
}
template <Fn kFunction>
constexpr auto import_binary = import_formula<binary_of<kFunction>>;

template <Fn kFunction>
Translation import_variadic(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    return in.size() == 1 ? in[0] : builder.emit(Elementwise{kFunction}, in);
  };
}

Translation import_mod(NodeReader& node) {
  return call(node.flag("fmod") ? &binary_of<Fn::Fmod> : &floor_mod);
}

Translation import_bit_shift(NodeReader& node) {
  node.get<std::string>("direction");
  const bool left = node.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}});
  return call(left ? &binary_of<Fn::ShiftLeft> : &binary_of<Fn::ShiftRight>);
}

Translation import_is_inf(NodeReader& node) {
  return call(is_infinite, node.flag("detect_negative", true), node.flag("detect_positive", true));
}

Translation import_erf(NodeReader&) {
  return [](const Exprs& in) { return cast(unary(Fn::Erf, as_float(in[0])), in[0].dtype()); };
}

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

constexpr Operator kMathOperators[] = {
    {"Abs", 1, {1, 1}, 1, import_unary<Fn::Abs>},
    {"Acos", 7, {1, 1}, 1, import_unary<Fn::Acos>},
    {"Acosh", 9, {1, 1}, 1, import_unary<Fn::Acosh>},
    {"Asin", 7, {1, 1}, 1, import_unary<Fn::Asin>},
    {"Asinh", 9, {1, 1}, 1, import_unary<Fn::Asinh>},
    {"Atan", 7, {1, 1}, 1, import_unary<Fn::Atan>},
    {"Atanh", 9, {1, 1}, 1, import_unary<Fn::Atanh>},
    {"BitwiseNot", 18, {1, 1}, 1, import_unary<Fn::BitwiseNot>},
    {"Ceil", 1, {1, 1}, 1, import_unary<Fn::Ceil>},
    {"Cos", 7, {1, 1}, 1, import_unary<Fn::Cos>},
    {"Cosh", 9, {1, 1}, 1, import_unary<Fn::Cosh>},
    {"Erf", 9, {1, 1}, 1, import_erf},
    {"Exp", 1, {1, 1}, 1, import_unary<Fn::Exp>},
    {"Expm1", 29, {1, 1}, 1, import_call<exp_minus_one>},
    {"Floor", 1, {1, 1}, 1, import_unary<Fn::Floor>},
    {"IsInf", 10, {1, 1}, 1, import_is_inf},
    {"IsNaN", 9, {1, 1}, 1, import_call<is_nan>},
    {"Log", 1, {1, 1}, 1, import_unary<Fn::Log>},
    {"Log1p", 29, {1, 1}, 1, import_call<log_one_plus>},
    {"Neg", 1, {1, 1}, 1, import_unary<Fn::Neg>},
    {"Not", 1, {1, 1}, 1, import_unary<Fn::Not>},
    {"Reciprocal", 1, {1, 1}, 1, import_unary<Fn::Reciprocal>},
    {"Round", 11, {1, 1}, 1, import_unary<Fn::Round>},
    {"Sign", 9, {1, 1}, 1, import_unary<Fn::Sign>},
    {"Sin", 7, {1, 1}, 1, import_unary<Fn::Sin>},
    {"Sinh", 9, {1, 1}, 1, import_unary<Fn::Sinh>},
    {"Sqrt", 1, {1, 1}, 1, import_unary<Fn::Sqrt>},
    {"Tan", 7, {1, 1}, 1, import_unary<Fn::Tan>},

    {"Add", 1, {2, 2}, 1, import_binary<Fn::Sum>},
    {"And", 1, {2, 2}, 1, import_formula<logical_and>},
    {"BitShift", 11, {2, 2}, 1, import_bit_shift},
    {"BitwiseAnd", 18, {2, 2}, 1, import_binary<Fn::BitwiseAnd>},
    {"BitwiseOr", 18, {2, 2}, 1, import_binary<Fn::BitwiseOr>},
    {"BitwiseXor", 18, {2, 2}, 1, import_binary<Fn::BitwiseXor>},
    {"Div", 1, {2, 2}, 1, import_binary<Fn::Div>},
    {"Equal", 1, {2, 2}, 1, import_binary<Fn::Equal>},
    {"Greater", 1, {2, 2}, 1, import_formula<greater>},
    {"GreaterOrEqual", 12, {2, 2}, 1, import_formula<greater_or_equal>},
    {"Less", 1, {2, 2}, 1, import_binary<Fn::Less>},
    {"LessOrEqual", 12, {2, 2}, 1, import_binary<Fn::LessOrEqual>},
    {"Mod", 10, {2, 2}, 1, import_mod},
    {"Mul", 1, {2, 2}, 1, import_binary<Fn::Prod>},
    {"Or", 1, {2, 2}, 1, import_formula<logical_or>},
    {"Pow", 1, {2, 2}, 1, import_formula<power>},
    {"Sub", 1, {2, 2}, 1, import_binary<Fn::Sub>},
    {"Xor", 1, {2, 2}, 1, import_formula<logical_xor>},

    {"Max", 1, {1, kVariadic}, 1, import_variadic<Fn::Max>},
    {"Mean", 1, {1, kVariadic}, 1, import_variadic<Fn::Mean>},
    {"Min", 1, {1, kVariadic}, 1, import_variadic<Fn::Min>},
    {"Sum", 1, {1, kVariadic}, 1, import_variadic<Fn::Sum>},
    {"Where", 9, {3, 3}, 1, import_call<select>},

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

OperatorTable math_operators() { return kMathOperators; }

}  // namespace nnc::importer
