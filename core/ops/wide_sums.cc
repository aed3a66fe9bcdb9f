#include "core/ops/wide_sums.h"

#include <algorithm>
#include <cmath>

#include "core/builder/weights.h"

namespace nnc::ops {
namespace {

// Or `unknown`, if the values are not known.
double largest_size(const Expr& values, double unknown) {
  if (!values) return 0;
  if (!inspected(values)) return unknown;
  double most = 0;
  for (const double value : values.constant()->to_doubles()) most = std::max(most, std::abs(value));
  return most;
}

}  // namespace

bool sums_fit(const Quantized& a, const Quantized& weights, int column_axis, const Expr& bias) {
  const bool has_wide_bias = bias && bias.dtype() == DType::int64;
  if (is_byte(a.values.dtype()) && !has_wide_bias) return true;
  constexpr double kUnknown = INT32_MAX;
  Expr centered = cast(weights.values, DType::float32);
  double spread = largest_size(weights.zero, UINT8_MAX);
  if (weights.zero && weights.zero.size() == 1) {
    centered = centered - cast(reshape(weights.zero, {}), DType::float32);
    spread = 0;
  }
  Extents others = axis_range(0, centered.rank());
  others.erase(others.begin() + column_axis);
  const Expr sizes = reduce(Fn::Sum, unary(Fn::Abs, centered) + spread, others);
  const double activation = largest_size(a.zero, INT16_MAX) - INT16_MIN;
  return largest_size(sizes, kUnknown) * activation + largest_size(bias, kUnknown) <= INT32_MAX;
}

Expr wide_sums(const Op& product, const Quantized& a, const Quantized& weights, const Dim& depth) {
  Builder& builder = a.values.builder();
  builder.require_at_least(INT32_MAX / (UINT8_MAX * UINT8_MAX), depth, "the longest exact sum");
  const auto sums_of = [&](const Expr& values, const Expr& zero) {
    return cast(builder.emit(product, {values, weights.values, zero, weights.zero}), DType::int64);
  };
  if (is_byte(a.values.dtype())) return sums_of(a.values, a.zero);
  const auto sums_of_part = [&](Fn function, double operand) {
    const auto part = [&](const Expr& x) {
      return x ? binary(function, x, scalar_like(x, operand)) : Expr();
    };
    return sums_of(part(a.values), part(a.zero));
  };
  return sums_of_part(Fn::ShiftRight, 8) * 256 + sums_of_part(Fn::BitwiseAnd, UINT8_MAX);
}

}  // namespace nnc::ops
