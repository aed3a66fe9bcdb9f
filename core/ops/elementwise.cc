#include "core/ops/elementwise.h"

#include <limits>

namespace nnc::ops {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The value of a bound, if it is absent or a constant that a float holds exactly.
std::optional<float> constant_bound(const Expr& bound, float absent) {
  if (!bound) return absent;
  if (bound.constant() == nullptr) return std::nullopt;
  const double value = bound.constant()->to_doubles().at(0);
  if (static_cast<float>(value) != value) return std::nullopt;
  return static_cast<float>(value);
}

const Expr& boolean(const Expr& x) {
  if (x.dtype() != DType::boolean) invalid("its inputs must be boolean, but one is {}", x.type());
  return x;
}

}  // namespace

Expr selu(const Expr& x, float alpha, float gamma) {
  return cast(unary(Fn::Elu, widened(x), alpha) * gamma, x.dtype());
}

Expr celu(const Expr& x, float alpha) {
  const Expr wide = widened(x);
  const Expr curve = alpha > 0 ? unary(Fn::Elu, wide / alpha, alpha)
                               : (unary(Fn::Exp, wide / alpha) - 1.0) * alpha;
  return cast(select(wide < 0.0, curve, wide), x.dtype());
}

Expr mish(const Expr& x) {
  return cast(widened(x) * unary(Fn::Tanh, unary(Fn::Softplus, widened(x))), x.dtype());
}

Expr prelu(const Expr& x, const Expr& slope) {
  return binary(Fn::PRelu, x, expect_broadcast_to(slope, x.shape(), "slope"));
}

Expr clip(Expr x, Expr low, Expr high) {
  low = as_scalar(low, "min");
  high = as_scalar(high, "max");
  const std::optional<float> from = constant_bound(low, -kInfinity);
  const std::optional<float> to = constant_bound(high, kInfinity);
  if (is_float(x.dtype()) && from && to && *from <= *to) return unary(Fn::Clip, x, *from, *to);
  if (low) x = binary(Fn::Max, x, low);
  return high ? binary(Fn::Min, x, high) : x;
}

Expr greater(const Expr& a, const Expr& b) { return b < a; }
Expr greater_or_equal(const Expr& a, const Expr& b) { return b <= a; }
Expr differ(const Expr& a, const Expr& b) { return unary(Fn::Not, binary(Fn::Equal, a, b)); }
Expr is_nan(const Expr& x) { return differ(x, x); }

Expr is_infinite(const Expr& x, bool negative, bool positive) {
  expect_float(x, "the input");
  if (!negative && !positive) return x.builder().full(DType::boolean, x.shape(), 0);
  const Expr wide = widened(x);
  return equals(!negative ? wide : positive ? unary(Fn::Abs, wide) : -wide, kInfinity);
}

Expr logical_and(const Expr& a, const Expr& b) { return both(boolean(a), b); }
Expr logical_or(const Expr& a, const Expr& b) { return binary(Fn::Max, boolean(a), b); }
Expr logical_xor(const Expr& a, const Expr& b) { return differ(boolean(a), b); }

Expr power(const Expr& base, const Expr& exponent) {
  if (base.dtype() == exponent.dtype()) return binary(Fn::Pow, base, exponent);
  DType common = widened(base).dtype();
  if (is_integer(common)) common = is_float(exponent.dtype()) ? DType::float64 : DType::int64;
  return cast(binary(Fn::Pow, cast(base, common), cast(exponent, common)), base.dtype());
}

}  // namespace nnc::ops
