#include "core/ops/integer.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/ops/quantized.h"
#include "core/ops/wide_sums.h"

namespace nnc::ops {
namespace {

using kernels::kMantissaBits;

constexpr Narrowing kKeepSums{};

// How many bits an operand is raised by before it is brought to a common scale.
int headroom_for_sum(const Coding& a, const Coding& b) {
  return is_byte(a.dtype) && is_byte(b.dtype) ? 20 : 15;
}

// Both operands in steps of `unit`, which is twice the larger of theirs and raised by `headroom`.
struct CommonScale {
  CommonScale(const Coding& a, const Coding& b, int headroom) {
    const double larger = 2.0 * std::max(a.scale, b.scale);
    first = {a.zero, headroom, to_multiplier(a.scale / larger)};
    second = {b.zero, headroom, to_multiplier(b.scale / larger)};
    unit = std::ldexp(larger, -headroom);
  }
  ScaledTerm first, second;
  double unit;
};

Expr integers_like(const Expr& x, DType dtype, const Extents& values) {
  return x.builder().constant(Tensor::from_integers(dtype, {std::ssize(values)}, values));
}

Expr int32_like(const Expr& x, std::int64_t value) {
  return x.builder().scalar(DType::int32, static_cast<double>(value));
}

Expr window_sums(const Expr& x, std::int64_t zero, const Window& window,
                 const Multiplier& multiplier, const Narrowing& narrowing) {
  const std::int64_t channels = x.dim(1).value();
  const auto number = [&](std::int64_t value) { return int32_like(x, value); };
  const IntegerConv op{.window = window, .groups = channels, .narrowing = narrowing};
  return x.builder().emit(
      op,
      {x, {}, number(zero), {}, {}, {}, {}, number(multiplier.mantissa), number(multiplier.shift)});
}

// int64 sums, times the multipliers along `axis`. A mantissa keeps the bits that a product has room
// for.
Expr narrow_wide_sums(const Expr& sums, int axis, const std::vector<Multiplier>& multipliers,
                      const Narrowing& to) {
  constexpr int kDropped = 9;
  Extents mantissas, shifts;
  for (const auto& [mantissa, shift] : multipliers) {
    mantissas.push_back((std::int64_t{mantissa} + (1 << (kDropped - 1))) >> kDropped);
    shifts.push_back(kMantissaBits - kDropped - shift);
    if (shifts.back() < 1) unsupported("a multiplier of about 2^{} is too large", shift);
  }
  const auto along_axis = [&](const Extents& values) {
    return unsqueeze(integers_like(sums, DType::int64, values), axis_range(1, sums.rank() - axis));
  };
  const Expr half = binary(Fn::ShiftLeft, scalar_like(sums, 1), along_axis(shifts) - 1);
  const Expr rounded =
      binary(Fn::ShiftRight, sums * along_axis(mantissas) + half, along_axis(shifts));
  const auto number = [&](std::int64_t value) { return sums.builder().dim_scalar(value); };
  const Expr raised = binary(Fn::Max, rounded + number(to.zero), number(to.low));
  return cast(binary(Fn::Min, raised, number(to.high)), to.to);
}

}  // namespace

Coding Coding::clipped(float low, float high) const {
  const auto nearest = [&](float real) {
    const double value = std::round(real / scale) + static_cast<double>(zero);
    return static_cast<std::int64_t>(std::clamp<double>(value, range.min, range.max));
  };
  return {dtype, scale, zero, {nearest(low), nearest(high)}};
}

Narrowing Coding::narrowing(Rounding rounding) const {
  return {dtype, rounding, zero, range.min, range.max};
}

Multiplier to_multiplier(double real) {
  if (!(std::abs(real) < 1 << (kMantissaBits - 2))) {
    invalid("the scales ask for a multiplier of {}, which is too large", real);
  }
  int shift = 0;
  std::int64_t mantissa = std::llround(std::ldexp(std::frexp(real, &shift), kMantissaBits));
  if (std::abs(mantissa) > INT32_MAX) {
    mantissa /= 2;
    ++shift;
  }
  if (shift < -kMantissaBits) return {0, 0};
  return {static_cast<std::int32_t>(mantissa), shift};
}

Multiplier to_16_bits(const Multiplier& multiplier) {
  const auto& [mantissa, shift] = multiplier;
  return {std::min((mantissa >> 16) + ((mantissa >> 15) & 1), INT16_MAX) * (1 << 16), shift};
}

Expr decode(const Coded& x) {
  Builder& builder = x.values.builder();
  return dequantize({x.values, builder.scalar(DType::float32, x.coding.scale),
                     builder.scalar(DType::float32, static_cast<double>(x.coding.zero))});
}

Expr encode(const Expr& x, const Coding& to) {
  const auto real = [&](std::int64_t value) { return scalar_like(x, static_cast<double>(value)); };
  const Range whole = range_of(to.dtype);
  if (is_quantizable(to.dtype) && to.range.min == whole.min && to.range.max == whole.max) {
    return x.builder().emit(Quantize{to.dtype, /*halves_away=*/true},
                            {x, scalar_like(x, to.scale), real(to.zero)});
  }
  const Expr steps = x / to.scale;
  const Expr size = unary(Fn::Floor, unary(Fn::Abs, steps) + std::nextafter(0.5F, 0.0F));
  const Expr raised =
      binary(Fn::Max, size * unary(Fn::Sign, steps) + real(to.zero), real(to.range.min));
  return cast(binary(Fn::Min, raised, real(to.range.max)), to.dtype);
}

Expr requantize(const Requantize& op, const Expr& a, const Expr& b) {
  return a.builder().emit(op, {a, b});
}

Expr recode(const Coded& x, const Coding& to, float factor, Rounding rounding) {
  return requantize({.a = {x.coding.zero},
                     .multiplier = to_multiplier(x.coding.scale * factor / to.scale),
                     .narrowing = to.narrowing(rounding)},
                    x.values);
}

Expr integer_sum(Fn sum_or_sub, const Coded& a, const Coded& b, const Coding& to,
                 Rounding rounding) {
  const CommonScale common(a.coding, b.coding, headroom_for_sum(a.coding, b.coding));
  return requantize({sum_or_sub, common.first, common.second, to_multiplier(common.unit / to.scale),
                     to.narrowing(rounding)},
                    a.values, b.values);
}

Expr integer_product(const Coded& a, const Coded& b, const Coding& to, Rounding rounding) {
  const Multiplier multiplier = to_multiplier(a.coding.scale * b.coding.scale / to.scale);
  return requantize(
      {Fn::Prod, {a.coding.zero}, {b.coding.zero}, multiplier, to.narrowing(rounding)}, a.values,
      b.values);
}

Expr integer_squared_difference(const Coded& a, const Coded& b, const Coding& to) {
  const CommonScale common(a.coding, b.coding, is_byte(to.dtype) ? 7 : 0);
  const Expr difference =
      requantize({Fn::Sub, common.first, common.second, {}, {.rounding = Rounding::twice}},
                 a.values, b.values);
  return requantize(
      {Fn::Prod, {}, {}, to_multiplier(common.unit * common.unit / to.scale), to.narrowing()},
      difference, difference);
}

// Each side is zero where the other applies.
Expr integer_prelu(const Coded& x, const Coded& slope, const Coding& to) {
  const auto side = [&](std::int64_t low, std::int64_t high) -> Coded {
    const Narrowing bounds{x.coding.dtype, Rounding::half_up, 0, low, high};
    return {requantize({.narrowing = bounds}, x.values), x.coding};
  };
  const Range all = range_of(x.coding.dtype);
  const Expr above = recode(side(x.coding.zero, all.max), to);
  const Expr below = integer_product(side(all.min, x.coding.zero), slope, to);
  return requantize({Fn::Sum, {to.zero}, {to.zero}, {}, to.narrowing()}, above, below);
}

Expr integer_reduce(Fn function, const Coded& x, const Extents& axes, const Coding& to) {
  const auto& [values, from] = x;
  Dim count = 1;
  for (const std::int64_t axis : axes) count *= values.dim(axis);
  Multiplier multiplier = to_multiplier(static_cast<double>(from.scale) / to.scale);
  if (function == Fn::Mean && count != 0) {
    const auto divisor = static_cast<std::uint64_t>(count.value());
    const int spare = std::min({static_cast<int>(std::bit_width(divisor)) - 1, kMantissaBits,
                                kMantissaBits + multiplier.shift});
    multiplier = {
        static_cast<std::int32_t>((std::int64_t{multiplier.mantissa} << spare) / count.value()),
        multiplier.shift - spare};
  }
  // Adjacent axes before the channels are the window of a depthwise sum.
  const int end = axes.empty() ? 0 : static_cast<int>(axes.back()) + 1;
  const Dim channels = size_of_axes(values, end, values.rank());
  if (!axes.empty() && axes == axis_range(axes[0], end) && is_constant({count, channels}) &&
      count != 0 && channels.value() > 1) {
    const Expr rows =
        reshape(values, {size_of_axes(values, 0, static_cast<int>(axes[0])), count, channels});
    const Expr sums =
        window_sums(move_axis(rows, 2, 1), from.zero, {{count.value()}, {1}, {1}, {0}, {0}},
                    multiplier, to.narrowing());
    Shape shape = values.shape();
    for (const std::int64_t axis : axes) shape[axis] = 1;
    return reshape(sums, shape);
  }
  const Expr centered = requantize({.a = {from.zero}}, values);
  return requantize({.multiplier = multiplier, .narrowing = to.narrowing()},
                    reduce(Fn::Sum, centered, axes));
}

Expr integer_average_pool(const Coded& x, const Window& window) {
  const auto& [values, coding] = x;
  const std::int64_t taps = product(window.kernel);
  const Shape none(window.kernel.size());
  constexpr std::int64_t kMostExactTaps = 1 << 13;  // for a reciprocal in place of the division
  if (window.pads_begin == none && window.pads_end == none && taps <= kMostExactTaps) {
    Multiplier reciprocal = to_multiplier(1.0 / static_cast<double>(taps));
    ++reciprocal.mantissa;  // so that a half is never taken for less
    return window_sums(values, 0, window, reciprocal,
                       {coding.dtype, Rounding::half_away, 0, coding.range.min, coding.range.max});
  }
  const Expr sums = window_sums(values, 0, window, {}, kKeepSums);
  const Expr ones = values.builder().full(DType::int32, joined({1, 1}, spatial_dims(values)), 1);
  const Expr counts = values.builder().emit(Pool{Fn::Sum, window}, {ones});
  const Expr means = (sums + unary(Fn::Sign, sums) * (counts / 2)) / counts;
  return requantize({.narrowing = {coding.dtype, {}, 0, coding.range.min, coding.range.max}},
                    means);
}

Expr integer_window_mean(const Coded& x, const Window& window, const Coding& to) {
  const auto& [values, from] = x;
  const auto taps = static_cast<double>(product(window.kernel));
  const Expr scale = values.builder().scalar(DType::float32, from.scale / taps / to.scale);
  const IntegerConv op{
      .window = window, .groups = values.dim(1).value(), .narrowing = to.narrowing()};
  return values.builder().emit(op, {values, {}, int32_like(values, from.zero), {}, {}, scale});
}

Expr integer_layer(const Expr& x, std::int64_t x_zero, IntegerLayer layer) {
  expect_rank_at_least(layer.weights, 2, "the weights");
  const auto& [window, groups, transposed, activation] = layer.geometry;
  const Dim channels = transposed ? layer.weights.dim(1) * groups : layer.weights.dim(0);
  if (layer.multipliers.size() > 1) {
    expect_count(layer.multipliers.size(), channels.value(), "the weights' scales");
  }
  if (x.dtype() == DType::int16 && x_zero != 0) {
    unsupported("the zero point of an int16 input is {}, but must be 0", x_zero);
  }
  for (const auto& [zero, of] : {std::pair{x_zero, x}, {layer.weights_zero, layer.weights}}) {
    if (!is_float(of.dtype()) && bit_width(of.dtype()) <= 16 &&
        !range_of(of.dtype()).contains(zero))
      invalid("a zero point is {}, which is no {}", zero, of.dtype());
  }
  if (layer.bias) expect_shape(layer.bias, {channels}, "the bias");
  IntegerConv op{window, groups, transposed};
  const Quantized a{x, {}, int32_like(x, x_zero)};
  const Quantized b{layer.weights, {}, int32_like(x, layer.weights_zero)};
  if (!layer.multipliers.empty() && !sums_fit(a, b, transposed ? 1 : 0, layer.bias)) {
    Expr sums = wide_sums(op, a, b, layer.weights.size() / max(channels, 1));
    if (layer.bias) {
      sums = sums + unsqueeze(cast(layer.bias, DType::int64), axis_range(1, sums.rank() - 1));
    }
    return narrow_wide_sums(sums, 1, layer.multipliers, layer.narrowing);
  }

  op.narrowing = layer.narrowing;
  Exprs inputs{x, b.values, a.zero, b.zero, layer.bias ? cast(layer.bias, DType::int32) : Expr()};
  if (layer.multipliers.empty()) return x.builder().emit(op, inputs);
  Extents mantissas, shifts;
  for (const auto& [mantissa, shift] : layer.multipliers) {
    mantissas.push_back(mantissa);
    shifts.push_back(shift);
  }
  inputs.insert(inputs.end(), {Expr(), Expr(), integers_like(x, DType::int32, mantissas),
                               integers_like(x, DType::int32, shifts)});
  return x.builder().emit(op, inputs);
}

Expr integer_matmul(const Coded& a, const Coded& b, const Multiplier& multiplier,
                    const Narrowing& narrowing) {
  Builder& builder = a.values.builder();
  const auto zero = [&](const Coded& x) { return builder.dim_scalar(x.coding.zero); };
  if (is_byte(a.values.dtype()) && is_byte(b.values.dtype())) {
    return requantize({.multiplier = multiplier, .narrowing = narrowing},
                      quantized_matmul({a.values, {}, zero(a)}, {b.values, {}, zero(b)}));
  }
  const Expr sums =
      matmul(cast(a.values, DType::int64) - zero(a), cast(b.values, DType::int64) - zero(b));
  return narrow_wide_sums(sums, sums.rank() - 1, {multiplier}, narrowing);
}

}  // namespace nnc::ops
