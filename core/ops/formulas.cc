#include "core/ops/formulas.h"

#include <algorithm>
#include <cmath>

#include "core/ops/elementwise.h"
#include "core/ops/movement.h"
#include "core/ops/reduction.h"
#include "core/ops/spectral.h"

namespace nnc::ops {

Expr clamp_to(const Expr& x, double low, double high) {
  if (!is_integer(x.dtype())) return clip(x, scalar_like(x, low), scalar_like(x, high));
  const double least = lowest_value(x.dtype());
  const double most = std::floor(std::nextafter(least + std::ldexp(1.0, bit_width(x.dtype())), 0));
  return clip(x, scalar_like(x, std::clamp(std::ceil(low), least, most)),
              high > most ? Expr() : scalar_like(x, std::max(std::floor(high), least)));
}

Expr finite_mask(const Expr& x) { return unary(Fn::Abs, widened(x)) < HUGE_VAL; }

Expr square_of_difference(const Expr& a, const Expr& b) {
  const Expr difference = widened(a) - widened(b);
  return cast(difference * difference, a.dtype());
}

Expr python_quotient(const Expr& a, const Expr& b) {
  // Sizes are never negative, and their plain quotient stays a dimension.
  const auto are_sizes = [](const Expr& x) {
    const std::optional<Shape> dims = x.builder().known_dims(x);
    return dims && std::ranges::all_of(*dims, [](const Dim& dim) { return provably_le(0, dim); });
  };
  return is_float(a.dtype()) || (are_sizes(a) && are_sizes(b)) ? a / b : floor_divide(a, b);
}

Expr unit_length(const Expr& input, const Extents& axes, Fn guard, double epsilon) {
  const Expr x = widened(input);
  const Expr squares = binary(guard, sum_square(x, axes), scalar_like(x, epsilon));
  return cast(x / unary(Fn::Sqrt, squares), input.dtype());
}

Expr fourier_over(Expr z, const Extents& axes, const Shape& sizes, bool inverse, bool real) {
  expect_count(sizes.size(), axes.size(), "signal_size");
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t i = inverse ? step : axes.size() - 1 - step;
    std::optional<Dim> size;
    if (sizes[i] != -1) size = sizes[i];
    z = fourier(z, axes[i], size, inverse, real && i == axes.size() - 1);
  }
  return z;
}

void expect_windows_touch(const Expr& x, const Expr& pooled, const Window& window) {
  for (int i = 0; i < x.rank() - 2; ++i) {
    const Dim room = x.dim(2 + i) + window.pads_begin[i] + window.pads_end[i] - window.span(i);
    x.builder().require_equal(pooled.dim(2 + i), ceil_div(room, window.strides[i]) + 1,
                              "the number of windows that touch the input");
  }
}

Expr unsummed_biases(const CellSpec& spec, const Expr& bias, const Dim& hidden) {
  if (!bias) return {};
  const Dim width = hidden * spec.gates(), apart = spec.linear_before_reset ? hidden : 0;
  bias.builder().require_equal(bias.dim(-1), width + apart, "the length of B");
  return concat(
      {pad_axis(slice(bias, -1, 0, width), -1, 0, width - apart), slice(bias, -1, width, apart)},
      -1);
}

bool are_all_steps(Expr lengths, const Dim& steps) {
  while (made_by<Expand>(lengths.value()) || made_by<Cast>(lengths.value()))
    lengths = {lengths.builder(), lengths.value()->producer->inputs[0]};
  const std::optional<Shape> known = lengths.builder().known_dims(lengths);
  return known && std::ranges::count(*known, steps) == std::ssize(*known);
}

Expr centered_window(const Expr& window, const Dim& length) {
  window.builder().require_at_least(length, window.dim(0), "frame_size");
  const Dim margin = length - window.dim(0);
  return pad_axis(window, 0, margin / 2, margin - margin / 2);
}

Expr bits_and(const Expr& a, const Expr& b) {
  return a.dtype() == DType::boolean ? logical_and(a, b) : binary(Fn::BitwiseAnd, a, b);
}

Expr bits_or(const Expr& a, const Expr& b) {
  return a.dtype() == DType::boolean ? logical_or(a, b) : binary(Fn::BitwiseOr, a, b);
}

Expr bits_xor(const Expr& a, const Expr& b) {
  return a.dtype() == DType::boolean ? logical_xor(a, b) : binary(Fn::BitwiseXor, a, b);
}

Expr bits_not(const Expr& x) {
  return unary(x.dtype() == DType::boolean ? Fn::Not : Fn::BitwiseNot, x);
}

Expr channel_prelu(const Expr& x, const Expr& slope) {
  const bool per_channel = slope.rank() == 1 && x.rank() > 1 && slope.dim(0) == x.dim(1);
  return prelu(x, per_channel ? unsqueeze(slope, axis_range(1, x.rank() - 1)) : slope);
}

}  // namespace nnc::ops
