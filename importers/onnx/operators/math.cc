// Arithmetic, comparisons and logic, element by element.
#include <limits>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

constexpr std::int64_t kFirstOpsetWithNumpyBroadcast = 7;

using BinaryFormula = Expr (*)(const Expr&, const Expr&);

// Old opsets align the second operand with `axis` of the first, rather than with its end.
Translation import_formula(NodeReader& node, BinaryFormula formula) {
  std::optional<std::int64_t> axis;
  if (node.opset() < kFirstOpsetWithNumpyBroadcast) {
    axis = node.find<std::int64_t>("axis");
    if (!node.flag("broadcast")) axis.reset();
  }
  return [=](const Exprs& in) {
    if (!axis) return formula(in[0], in[1]);
    const int after = in[0].rank() - in[0].axis(*axis);
    return formula(in[0], unsqueeze(in[1], axis_range(in[1].rank(), after)));
  };
}

template <BinaryFormula kFormula>
Translation import_formula(NodeReader& node) {
  return import_formula(node, kFormula);
}

template <Fn kFunction>
Translation import_binary(NodeReader& node) {
  return import_formula(node, [](const Expr& a, const Expr& b) { return binary(kFunction, a, b); });
}

template <Fn kFunction>
Translation import_variadic(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    return in.size() == 1 ? in[0] : builder.emit(Elementwise{kFunction}, in);
  };
}

Expr greater(const Expr& a, const Expr& b) { return b < a; }
Expr greater_or_equal(const Expr& a, const Expr& b) { return b <= a; }

const Expr& boolean(const Expr& x) {
  if (x.dtype() != DType::boolean) invalid("its inputs must be boolean, but one is {}", x.type());
  return x;
}

Expr logical_and(const Expr& a, const Expr& b) { return binary(Fn::Min, boolean(a), b); }
Expr logical_or(const Expr& a, const Expr& b) { return binary(Fn::Max, boolean(a), b); }
Expr differ(const Expr& a, const Expr& b) { return unary(Fn::Not, binary(Fn::Equal, a, b)); }
Expr logical_xor(const Expr& a, const Expr& b) { return differ(boolean(a), b); }

// The exponent may be of another type than the base, and the result is of the base's.
Expr power(const Expr& base, const Expr& exponent) {
  if (base.dtype() == exponent.dtype()) return binary(Fn::Pow, base, exponent);
  DType common = widened(base).dtype();
  if (is_integer(common)) common = is_float(exponent.dtype()) ? DType::float64 : DType::int64;
  return cast(binary(Fn::Pow, cast(base, common), cast(exponent, common)), base.dtype());
}

Translation import_mod(NodeReader& node) {
  const Fn function = node.flag("fmod") ? Fn::Fmod : Fn::Mod;
  return [=](const Exprs& in) { return binary(function, in[0], in[1]); };
}

Translation import_bit_shift(NodeReader& node) {
  node.get<std::string>("direction");
  const Fn function =
      node.choice<Fn>("direction", {{"LEFT", Fn::ShiftLeft}, {"RIGHT", Fn::ShiftRight}});
  return [=](const Exprs& in) { return binary(function, in[0], in[1]); };
}

Translation import_is_nan(NodeReader&) {
  return [](const Exprs& in) { return differ(in[0], in[0]); };
}

Translation import_is_inf(NodeReader& node) {
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  return [=](Builder& builder, const Exprs& in) {
    expect_float(in[0], "the input");
    const Expr x = widened(in[0]);
    if (!negative && !positive) return builder.full(DType::boolean, x.shape(), 0);
    const Expr tested = !negative ? x : positive ? unary(Fn::Abs, x) : -x;
    return binary(Fn::Equal, tested, scalar_like(x, std::numeric_limits<double>::infinity()));
  };
}

Translation import_where(NodeReader&) {
  return [](const Exprs& in) { return select(in[0], in[1], in[2]); };
}

Translation import_erf(NodeReader&) {
  return [](const Exprs& in) {
    if (is_float(in[0].dtype())) return unary(Fn::Erf, in[0]);
    return cast(unary(Fn::Erf, cast(in[0], DType::float64)), in[0].dtype());
  };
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
    {"Floor", 1, {1, 1}, 1, import_unary<Fn::Floor>},
    {"IsInf", 10, {1, 1}, 1, import_is_inf},
    {"IsNaN", 9, {1, 1}, 1, import_is_nan},
    {"Log", 1, {1, 1}, 1, import_unary<Fn::Log>},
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
    {"Where", 9, {3, 3}, 1, import_where},
};

}  // namespace

OperatorTable math_operators() { return kMathOperators; }

}  // namespace nnc::importer
