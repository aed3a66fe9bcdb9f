#include "core/ops/spectral.h"

#include <bit>
#include <numbers>

#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

// A prime factor above this is quicker through Bluestein's convolution.
constexpr std::int64_t kLargestRadix = 61;
// Longer transforms fit no memory, and an unbounded length is only drawn.
constexpr std::int64_t kLongestConvolution = std::int64_t{1} << 30;

bool may_have_large_factor(const Dim& length) {
  if (is_open(length)) length.value();  // the convolution would be as long as the far bound
  std::int64_t rest = length.range().max;
  if (rest <= kLargestRadix || rest > kLongestConvolution) return false;
  if (!length.is_constant()) return true;
  for (std::int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  return rest > 1;
}

Expr real_part(const Expr& z) { return slice(z, -1, 0, 1); }
Expr imaginary_part(const Expr& z) { return slice(z, -1, 1, 1); }

Expr conjugate(const Expr& z) {
  if (z.dim(-1) == 1) return z;
  return z * z.builder().constant(Tensor::from_doubles(z.dtype(), {2}, {{1, -1}}));
}

// w is complex.
Expr times(const Expr& z, const Expr& w) {
  if (z.dim(-1) == 1) return z * w;
  return real_part(z) * w + imaginary_part(z) * reverse(conjugate(w), -1);
}

// Cuts a signal, or pads it with zeros.
Expr with_length(const Expr& z, const Dim& length) {
  return slice(pad_axis(z, -2, 0, length - z.dim(-2)), -2, 0, length);
}

// Bluestein's algorithm: a transform of any length is a convolution with a chirp, which
// transforms of a power of two compute.
Expr transform_by_convolution(const Expr& x, const Dim& bins) {
  Builder& builder = x.builder();
  const Dim& length = x.dim(-2);
  const auto size = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * length.range().max));
  const auto transform = [&](const Expr& z) { return builder.emit(Fourier{size}, {z}); };

  // exp(-pi i k^2 / length), where k wraps around to negative values.
  const Expr step = iota_along(builder, size, 0, 2);
  const Expr k = binary(Fn::Min, step, builder.dim_scalar(size) - step);
  const Expr turns = binary(Fn::Mod, k * k, builder.dim_scalar(2 * length));
  const Expr angle =
      cast(turns, DType::float64) * -std::numbers::pi / dim_as(DType::float64, builder, length);
  const Expr chirp = concat({unary(Fn::Cos, angle), unary(Fn::Sin, angle)}, 1);

  const Expr modulated = times(cast(x, DType::float64), slice(chirp, 0, 0, length));
  const Expr filter = transform(conjugate(chirp)) / static_cast<double>(size);
  const Expr spectrum = times(transform(with_length(modulated, size)), filter);
  const Expr convolved = conjugate(builder.emit(Fourier{bins}, {conjugate(spectrum)}));
  return cast(times(convolved, slice(chirp, 0, 0, bins)), x.dtype());
}

Expr forward_transform(const Expr& x, bool onesided) {
  if (onesided) x.builder().require_equal(x.dim(-1), 1, "a one-sided transform's last dimension");
  const Dim bins = onesided ? x.dim(-2) / 2 + 1 : x.dim(-2);
  if (may_have_large_factor(x.dim(-2))) return transform_by_convolution(x, bins);
  return x.builder().emit(Fourier{bins}, {x});
}

Expr inverse_transform(const Expr& z) {
  return conjugate(forward_transform(conjugate(z), false)) /
         dim_as(z.dtype(), z.builder(), z.dim(-2));
}

// Each bin that stands for its mirror image too counts twice, and the real part is the signal.
Expr inverse_of_one_side(const Expr& z, const Dim& length) {
  Builder& builder = z.builder();
  const Expr bin = iota_along(builder, length / 2 + 1, 0, 2);
  const Expr has_mirror = both(0 < bin, 2 * bin < builder.dim_scalar(length));
  const Expr weighted = with_length(z, length / 2 + 1) * (cast(has_mirror, z.dtype()) + 1);
  return real_part(inverse_transform(with_length(weighted, length)));
}

Expr checked_signal(const Expr& x) {
  expect_float(x, "the signal");
  if (x.rank() < 2 || (x.dim(-1) != 1 && x.dim(-1) != 2)) {
    invalid("the signal has the shape {}, but must end in its length and 1 or 2", x.shape());
  }
  return widened(x);
}

}  // namespace

Expr fourier(const Expr& signal, std::int64_t axis, const std::optional<Dim>& length, bool inverse,
             bool onesided) {
  if (signal.axis(axis) == signal.rank() - 1)
    invalid("the last axis holds the parts of each number");
  const Expr x = move_axis(checked_signal(signal), axis, -2);
  const Dim points = length.value_or(inverse && onesided ? 2 * (x.dim(-2) - 1) : x.dim(-2));
  x.builder().require_at_least(points, 1, "the length of the transform");
  const Expr y = !inverse   ? forward_transform(with_length(x, points), onesided)
                 : onesided ? inverse_of_one_side(x, points)
                            : inverse_transform(with_length(x, points));
  return cast(move_axis(y, -2, axis), signal.dtype());
}

Expr short_time_fourier(const Expr& signal, const Expr& window, const Dim& length,
                        std::int64_t step, bool onesided) {
  const Expr x = checked_signal(signal);
  expect_rank(x, 3, "the signal");
  Expr frames = move_axis(x.builder().emit(Windows{1, length, step}, {x}), -1, -2);
  if (window) {
    expect_shape(window, {length}, "the window");
    frames = frames * unsqueeze(widened(window), {1});
  }
  return cast(forward_transform(frames, onesided), signal.dtype());
}

}  // namespace nnc::ops
