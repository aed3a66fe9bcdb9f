#include "core/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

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

// Whether float32 is known to hold each element exactly.
bool fits_float32(const Expr& x) {
  if (x.dtype() == DType::float32 || bit_width(x.dtype()) <= 16) return true;
  const auto fits = [](double value) {
    return std::abs(value) <= 0x1p24 && static_cast<float>(value) == value;
  };
  return x.constant() && std::ranges::all_of(x.constant()->to_doubles(), fits);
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

// Adding a half could itself round up.
Expr round_halves_away(const Expr& x) {
  const Expr size = unary(Fn::Abs, widened(x)), whole = unary(Fn::Floor, size);
  const Expr rounded = select(0.5 <= size - whole, whole + 1, whole);
  return cast(rounded * unary(Fn::Sign, widened(x)), x.dtype());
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

Expr exp_minus_one(const Expr& x) {
  const Expr wide = widened(x);
  const Expr near_zero = 2 * unary(Fn::Sinh, wide * 0.5) * unary(Fn::Exp, wide * 0.5);
  return cast(select(unary(Fn::Abs, wide) < 1, near_zero, unary(Fn::Exp, wide) - 1), x.dtype());
}

Expr log_one_plus(const Expr& x) {
  const Expr wide = widened(x);
  const Expr near_zero = 2 * unary(Fn::Atanh, wide / (wide + 2));
  return cast(select(unary(Fn::Abs, wide) < 0.5, near_zero, unary(Fn::Log, wide + 1)), x.dtype());
}

Expr floor_mod(const Expr& a, const Expr& b) {
  if (!is_float(a.dtype())) return binary(Fn::Mod, a, b);
  const Expr divisor = widened(b);
  const Expr rest = binary(Fn::Fmod, widened(a), divisor);
  const Expr sign = unary(Fn::Sign, divisor);
  return cast(select(rest * sign < 0, rest + divisor, unary(Fn::Abs, rest) * sign), a.dtype());
}

Expr floor_divide(const Expr& a, const Expr& b) {
  if (is_float(a.dtype())) return unary(Fn::Floor, a / b);
  return a / b - cast(differ(binary(Fn::Mod, a, b), binary(Fn::Fmod, a, b)), a.dtype());
}

// The signs of the reciprocals tell those of zeros.
Expr atan2(const Expr& y, const Expr& x) {
  const auto is_negative = [](const Expr& value) { return binary(Fn::Min, value, 1 / value) < 0; };
  const Expr angle = select(both(equals(x, 0), equals(y, 0)), y, unary(Fn::Atan, y / x));
  const Expr turn = scalar_like(x, std::numbers::pi);
  return select(is_negative(x), angle + select(is_negative(y), -turn, turn), angle);
}

Expr power(const Expr& base, const Expr& exponent) {
  if (base.dtype() == exponent.dtype()) return binary(Fn::Pow, base, exponent);
  if (!is_float(base.dtype())) {
    const DType common = is_float(exponent.dtype()) ? DType::float64 : DType::int64;
    return cast(binary(Fn::Pow, cast(base, common), cast(exponent, common)), base.dtype());
  }
  const bool is_exact = fits_float32(exponent);
  const Expr x =
      !is_exact && is_float(exponent.dtype()) ? cast(base, DType::float64) : widened(base);
  Expr y = binary(Fn::Pow, x, cast(exponent, x.dtype()));
  if (!is_exact && is_integer(exponent.dtype())) {
    // Every large float is even, so the sign comes from the integer itself. 1 / x tells -0 from 0.
    const Expr is_odd =
        cast(binary(Fn::BitwiseAnd, exponent, scalar_like(exponent, 1)), DType::boolean);
    const Expr is_negative = binary(Fn::Min, x, 1 / x) < 0;
    y = select(both(is_odd, is_negative), -unary(Fn::Abs, y), y);
  }
  return cast(y, base.dtype());
}

}  // namespace nnc::ops
