// The derivative of each scalar function.
//
// Where a function is flat, the gradient is selected away rather than multiplied by zero, since
// what arrives there may be infinite: sqrt(relu(x)) has a finite gradient.
#include <numbers>

#include "core/builder/match.h"
#include "core/ops/basics.h"
#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

using ops::both, ops::equals;

Expr except_where(const Expr& condition, const Expr& g) {
  return select(condition, scalar_like(g, 0), g);
}
Expr squared(const Expr& x) { return x * x; }
Expr root(const Expr& x) { return unary(Fn::Sqrt, x); }

// The root of a sum is a norm, whose gradient at the origin is taken to be zero.
Expr guard_norm(const Expr& x, const Expr& gradient) {
  Expr sum = x;
  while (made_by<Reshape>(sum)) sum = operand(sum);
  const bool is_sum =
      made_by<Reduce>(sum) || made_by<Pool>(sum) || arguments_of(Fn::Sum, sum).first;
  return is_sum ? except_where(equals(x, 0), gradient) : gradient;
}

Expr gelu_slope(const Expr& x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Expr density = unary(Fn::Exp, squared(x) * -0.5) * (inv_sqrtpi / sqrt2);
  return (unary(Fn::Erf, x / sqrt2) + 1) * 0.5 + x * density;
}

// Of x * sigmoid(u), where u = scale * (x + cubic * x^3).
Expr gelu_tanh_slope(const Expr& x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Expr s = unary(Fn::Sigmoid, x * (squared(x) * (kScale * kCubic) + kScale));
  return s + s * (1 - s) * x * (squared(x) * (3 * kScale * kCubic) + kScale);
}

Expr through_base(const Expr& base, const Expr& exponent, const Expr& g) {
  const std::optional<double> known = scalar_value(exponent);
  if (known == 2) return g * base * 2;
  const Expr gradient = g * exponent * binary(Fn::Pow, base, exponent - 1);
  if (known > 0) return known < 1 ? guard_norm(base, gradient) : gradient;
  return except_where(equals(exponent, 0), gradient);
}

Expr through_exponent(const Expr& base, const Expr& exponent, const Expr& y, const Expr& g) {
  return except_where(both(equals(base, 0), 0 <= exponent), g * y * unary(Fn::Log, base));
}

Expr times_the_others(const Exprs& factors, std::size_t which, Expr g) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (i != which) g = g * factors[i];
  }
  return g;
}

// Arguments that tie for the result share its gradient.
Expr share_among_winners(const Exprs& arguments, std::size_t which, const Expr& y, const Expr& g) {
  Exprs wins;
  for (const Expr& x : arguments) wins.push_back(cast(binary(Fn::Equal, x, y), g.dtype()));
  const Expr winners = g.builder().emit(Elementwise{Fn::Sum}, wins);
  return only_where(binary(Fn::Equal, arguments[which], y), g / winners);
}

}  // namespace

Expr only_where(const Expr& condition, const Expr& gradient) {
  return select(condition, gradient, scalar_like(gradient, 0));
}

Expr chain_rule(const Activation& function, const Exprs& arguments, std::size_t which,
                const Expr& y, const Expr& gradient) {
  const Expr& g = gradient;
  const Expr& x = arguments.front();
  const Expr& b = arguments.back();  // of a binary function
  const float alpha = function.alpha;
  const float beta = function.beta;
  const bool is_first = which == 0;

  // clang-format off
  switch (function.fn) {
    case Fn::Identity:        return g;
    case Fn::Relu:            return only_where(0 < y, g);
    case Fn::Clip:            return only_where(both(alpha <= x, x <= beta), g);
    case Fn::LeakyRelu:       return select(0 < x, g, g * alpha);
    case Fn::ThresholdedRelu: return only_where(alpha < x, g);
    case Fn::Elu:             return select(0 < x, g, g * unary(Fn::Exp, x) * alpha);
    case Fn::Affine:          return g * alpha;
    case Fn::Tanh:            return g * (1 - squared(y));
    case Fn::ScaledTanh:      return g * (1 - squared(unary(Fn::Tanh, x * beta))) * alpha * beta;
    case Fn::Sigmoid:         return g * y * (1 - y);
    case Fn::HardSigmoid:     return only_where(both(0 < y, y < 1), g * alpha);
    case Fn::HardSwish:       return only_where(-3 < x, select(x < 3, g * (x / 3 + 0.5), g));
    case Fn::Swish: {
      const Expr s = unary(Fn::Sigmoid, x * alpha);
      return g * (s + y * (1 - s) * alpha);
    }
    case Fn::Gelu:            return g * gelu_slope(x);
    case Fn::GeluTanh:        return g * gelu_tanh_slope(x);
    case Fn::Softplus:        return g * unary(Fn::Sigmoid, x);
    case Fn::Softsign:        return g / squared(unary(Fn::Abs, x) + 1);
    case Fn::Exp:             return g * y;
    case Fn::Log:             return g / x;
    case Fn::Erf:             return g * unary(Fn::Exp, -squared(x)) * (2 * std::numbers::inv_sqrtpi);
    case Fn::Sqrt:            return guard_norm(x, g / (y * 2));
    case Fn::Reciprocal:      return -g * squared(y);
    case Fn::Neg:             return -g;
    case Fn::Abs:             return g * unary(Fn::Sign, x);
    case Fn::Sin:             return g * unary(Fn::Cos, x);
    case Fn::Cos:             return -g * unary(Fn::Sin, x);
    case Fn::Tan:             return g * (squared(y) + 1);
    case Fn::Asin:            return g / root(1 - squared(x));
    case Fn::Acos:            return -g / root(1 - squared(x));
    case Fn::Atan:            return g / (squared(x) + 1);
    case Fn::Sinh:            return g * unary(Fn::Cosh, x);
    case Fn::Cosh:            return g * unary(Fn::Sinh, x);
    case Fn::Asinh:           return g / root(squared(x) + 1);
    case Fn::Acosh:           return g / root(squared(x) - 1);
    case Fn::Atanh:           return g / (1 - squared(x));

    case Fn::Sum:             return g;
    case Fn::Mean:            return g / static_cast<double>(arguments.size());
    case Fn::Prod:            return times_the_others(arguments, which, g);
    case Fn::Max:
    case Fn::Min:             return share_among_winners(arguments, which, y, g);
    case Fn::Sub:             return is_first ? g : -g;
    case Fn::Div:             return is_first ? g / b : -g * (y / b);
    case Fn::Mod:
    case Fn::Fmod:            return is_first ? g : g * unary(Fn::Round, (y - x) / b);
    case Fn::Pow:             return is_first ? through_base(x, b, g) : through_exponent(x, b, y, g);
    case Fn::PRelu:           return is_first ? select(0 < x, g, g * b) : except_where(0 < x, g * x);

    case Fn::Sign: case Fn::Floor: case Fn::Ceil: case Fn::Round:
    case Fn::Not: case Fn::Equal: case Fn::Less: case Fn::LessOrEqual:
    case Fn::BitwiseNot: case Fn::BitwiseAnd: case Fn::BitwiseOr: case Fn::BitwiseXor:
    case Fn::ShiftLeft: case Fn::ShiftRight:
      return {};
  }
  // clang-format on
  internal_error("{} has no derivative", function.fn);
}

}  // namespace nnc::gradients
