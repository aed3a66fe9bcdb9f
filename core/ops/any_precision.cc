#include "core/ops/any_precision.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/compressed_layers.h"
#include "core/ops/integer_functions.h"
#include "core/ops/reduction.h"

namespace nnc::ops::any_precision {
namespace {

constexpr double kScaleTolerance = 1e-3;

bool is_power_of_two(float scale) {
  return std::abs(std::remainder(std::log2(scale), 1)) < kScaleTolerance;
}

Expr rescaled(const Coded& x, double ratio, const Narrowing& narrowing) {
  return requantize(
      {.a = {x.coding.zero}, .multiplier = to_multiplier(ratio), .narrowing = narrowing}, x.values);
}

// Convolutions round twice or, where sums have 64 bits, once after a multiplier of 16 bits. A dense
// layer rounds once.
Expr layer_in_integers(const Coded& x, const Stored& weights, const Expr& bias,
                       const Conv& geometry, const Coding& to, const LayerRules& rules) {
  weights.check_as_weights(geometry.transposed ? 1 : 0);
  if (bias) expect_integer(bias, "the bias");
  const bool is_dense = geometry.window.kernel.empty();
  const bool has_long_sums = !is_dense && x.coding.dtype == DType::int16 &&
                             (bias ? bias.dtype() == DType::int64 : !rules.has_short_sums);
  IntegerLayer layer{geometry, weights.values, weights.zeros[0], bias, {}, to.narrowing()};
  if (is_dense || has_long_sums)
    layer.narrowing.rounding = is_dense ? Rounding::half_away : Rounding::half_up;
  for (const double scale : weights.scales) {
    double unit = x.coding.scale * scale;
    if (x.coding.dtype == DType::uint8 && !is_dense) unit = static_cast<float>(unit);
    const Multiplier multiplier = to_multiplier(unit / to.scale);
    layer.multipliers.push_back(has_long_sums ? to_16_bits(multiplier) : multiplier);
  }
  return integer_layer(x.values, x.coding.zero, layer);
}

}  // namespace

// ---- Of each element

Expr convert(const Stored& x, const Wanted& to) {
  if (is_float(to.dtype))
    return x.is_real() || x.is_quantized() ? cast(x.real(), to.dtype) : decode(x.coded());
  if (x.is_real()) return encode(cast(x.values, DType::float32), to.coding());
  const Coded from = x.coded();
  return rescaled(from, static_cast<double>(from.coding.scale) / to.coding().scale,
                  to.coding().narrowing());
}

Expr in_scale_of(const Stored& x, const Wanted& to) {
  if (!x.is_quantized() || to.scales.empty() || (x.scales == to.scales && x.zeros == to.zeros))
    return x.values;
  const Coded from = x.coded();
  return rescaled(from, from.coding.scale / to.coding().scale,
                  to.coding().narrowing(Rounding::half_away));
}

Expr activate(const Stored& x, const Wanted& to) {
  return x.is_quantized() ? recode(x.coded(), to.coding()) : to.activated(x.values);
}

Expr squash(Fn sigmoid_or_tanh, const Stored& x, const Wanted& to) {
  const auto formula = [&](const Expr& real) { return unary(sigmoid_or_tanh, real); };
  if (!x.is_quantized()) return formula(x.values);
  const Coding coding = to.coding();
  if (is_byte(x.values.dtype())) return tabulate(x.coded(), coding, formula);
  if (coding.dtype != DType::int16 || coding.zero != 0 ||
      std::abs(coding.scale * -INT16_MIN - 1) > kScaleTolerance) {
    unsupported("the result must be int16, in steps of 2^-15");
  }
  return int16_squash(sigmoid_or_tanh, x.coded());
}

Expr leaky_relu(const Stored& x, float slope, const Wanted& to) {
  if (x.is_quantized()) return integer_leaky_relu(x.coded(), slope, to.coding());
  return unary(Fn::LeakyRelu, x.values, slope);
}

Expr hard_swish(const Stored& x, const Wanted& to) {
  if (!x.is_quantized()) return unary(Fn::HardSwish, x.values);
  if (is_byte(x.values.dtype())) return integer_hard_swish(x.coded(), to.coding());
  return encode(unary(Fn::HardSwish, x.real()), to.coding());
}

Expr sum(Fn sum_or_sub, const Stored& a, const Stored& b, const Wanted& to, bool may_shift) {
  if (!a.is_quantized()) return to.activated(binary(sum_or_sub, a.values, b.values));
  const Coding first = a.coded().coding, second = b.coded().coding, result = to.coding();
  if (!may_shift || result.dtype != DType::int16 ||
      !std::ranges::all_of(std::array{first.scale, second.scale, result.scale}, is_power_of_two)) {
    return integer_sum(sum_or_sub, a.coded(), b.coded(), result);
  }
  const auto shifted = [&](const Coding& from) {
    return ScaledTerm{from.zero, 0,
                      to_multiplier(std::exp2(std::round(std::log2(from.scale / result.scale))))};
  };
  return requantize({sum_or_sub, shifted(first), shifted(second), {}, result.narrowing()}, a.values,
                    b.values);
}

Expr product(const Stored& a, const Stored& b, const Wanted& to) {
  if (a.is_quantized()) return integer_product(a.coded(), b.coded(), to.coding());
  return to.activated(a.values * b.values);
}

Expr squared_difference(const Stored& a, const Stored& b, const Wanted& to) {
  if (a.is_quantized()) return integer_squared_difference(a.coded(), b.coded(), to.coding());
  const Expr difference = a.values - b.values;
  return difference * difference;
}

Expr prelu(const Stored& x, const Stored& slope, const Wanted& to) {
  if (x.is_quantized()) return integer_prelu(x.coded(), slope.coded(), to.coding());
  return binary(Fn::PRelu, x.values, slope.values);
}

// Bytes are compared in steps of 2^-8.
Expr compare(Fn comparison, const Stored& a, const Stored& b) {
  const auto side = [](const Stored& x) {
    if (!x.is_quantized() || !is_byte(x.values.dtype())) return x.real();
    const Coding coding = x.coded().coding;
    return requantize({.a = {coding.zero, 8, to_multiplier(coding.scale)},
                       .narrowing = {.rounding = Rounding::twice}},
                      x.values);
  };
  return binary(comparison, side(a), side(b));
}

// ---- Along axes

Expr reduce(Fn function, const Stored& x, Extents axes, bool keep_axes, const Wanted& to) {
  for (std::int64_t& axis : axes) axis = x.values.axis(axis);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const bool adds_integers = x.is_quantized() && (function == Fn::Sum || function == Fn::Mean);
  const Expr y = adds_integers ? integer_reduce(function, x.coded(), axes, to.coding())
                               : nnc::reduce(function, x.values, axes);
  return keep_axes ? y : squeeze(y, axes);
}

Expr softmax(const Stored& x, float beta, const Wanted& to) {
  if (x.is_quantized()) return integer_softmax(x.coded(), beta, to.coding());
  return ops::softmax(beta == 1 ? x.values : x.values * beta, -1);
}

Expr look_up_rows(const Stored& table, const Expr& indices, const Wanted& to) {
  const Expr rows = gather(table.values, indices, 0);
  if (rows.dtype() == to.dtype) return rows;
  if (table.scales.size() <= 1) return convert(table.with(rows), to);
  const Expr scales = gather(table.dynamic_weights(0).scale, indices, 0);
  return cast(rows, DType::float32) * unsqueeze(scales, axis_range(indices.rank(), rows.rank()));
}

// ---- Layers

Expr convolution(const Stored& x, const Stored& weights, const Expr& bias, const Conv& geometry,
                 const Wanted& to, const LayerRules& rules) {
  if (!x.is_real())
    return layer_in_integers(x.coded(), weights, bias, geometry, to.coding(), rules);
  Exprs operands{x.values, {}, bias};
  if (weights.is_real()) {
    operands[1] = cast(weights.values, x.values.dtype());
  } else {  // which fuse_quantized turns into a product of integers, where that pays
    const int channels = geometry.transposed ? 1 : 0;
    operands[0] = dequantize(quantize_rows(x.values, 1, rules.symmetric));
    operands[1] = by_granularity(weights.dynamic_weights(channels), {channels}, dequantize);
  }
  return to.activated(x.values.builder().emit(geometry, operands));
}

Expr dense(const Stored& x, const Stored& weights, const Expr& bias, const Wanted& to,
           const LayerRules& rules) {
  if (!x.is_real()) return layer_in_integers(x.coded(), weights, bias, {}, to.coding(), rules);
  return to.activated(apply(to_matrix(weights, rules.symmetric), x.values, bias));
}

Expr matmul(const Stored& a, const Stored& b, const Wanted& to, const LayerRules& rules) {
  if (a.is_real() && b.is_real()) return nnc::matmul(a.values, b.values);
  if (a.is_real()) {
    return quantized_matmul(quantize_rows(a.values, a.values.axis(-1), rules.symmetric),
                            b.dynamic_weights(b.values.axis(-1)));
  }
  const Coded left = a.coded(), right = b.coded();
  if (to.dtype == DType::int32) return integer_matmul(left, right, {}, {});
  const Coding result = to.coding();
  const Multiplier multiplier =
      to_multiplier(static_cast<double>(left.coding.scale * right.coding.scale) / result.scale);
  if (is_byte(left.coding.dtype))
    return integer_matmul(left, right, multiplier, result.narrowing());
  return integer_matmul(left, right, to_16_bits(multiplier), result.narrowing(Rounding::half_up));
}

Expr pool(Fn max_or_mean, const Stored& x, const Pooling& how, const Wanted& to) {
  if (x.is_real()) return to.activated(ops::pool(x.values, max_or_mean, how));
  if (max_or_mean == Fn::Mean)
    return integer_average_pool({x.values, to.coding()}, how.window.over(spatial_dims(x.values)));
  const Expr largest = ops::pool(x.values, max_or_mean, how);
  return to.activation.fn == Fn::Identity ? largest : recode({largest, to.coding()}, to.coding());
}

Expr resize_linearly(const Expr& x, const Grid& grid, const ResizedAxes& axes) {
  using enum Resampling::Coordinates;
  if (grid.align_corners && grid.half_pixel)
    invalid("corners and the centres of pixels cannot both be aligned");
  if (x.dtype() == DType::int8 || x.dtype() == DType::int16)
    return resize_by_fixed_steps(x, grid, axes);
  const auto coordinates = grid.align_corners ? align_corners
                           : grid.half_pixel  ? half_pixel
                                              : asymmetric;
  return resize(x, {Resampling::Filter::linear, coordinates}, axes);
}

}  // namespace nnc::ops::any_precision
