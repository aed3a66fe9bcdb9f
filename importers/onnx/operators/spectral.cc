// Fourier transforms. A signal is [..., n, 1] if it is real, and [..., n, 2] if it is complex.
#include <bit>
#include <numbers>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// A prime factor above this is quicker through Bluestein's convolution.
constexpr std::int64_t kLargestRadix = 61;
// Longer transforms fit no memory, and an unbounded length is only drawn.
constexpr std::int64_t kLongestConvolution = std::int64_t{1} << 30;

bool may_have_large_factor(const Dim& length) {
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
  Shape more(z.rank(), 0);
  more[z.rank() - 2] = length - z.dim(-2);
  return slice(pad(z, Shape(z.rank(), 0), more), -2, 0, length);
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
  const Expr angle = cast(turns, DType::float64) * -std::numbers::pi /
                     cast(builder.dim_scalar(length), DType::float64);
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
  const Expr length = cast(z.builder().dim_scalar(z.dim(-2)), z.dtype());
  return conjugate(forward_transform(conjugate(z), false)) / length;
}

// Each bin that stands for its mirror image too counts twice, and the real part is the signal.
Expr inverse_of_one_side(const Expr& z, const Dim& length) {
  Builder& builder = z.builder();
  const Expr bin = iota_along(builder, length / 2 + 1, 0, 2);
  const Expr has_mirror = binary(Fn::Min, 0 < bin, 2 * bin < builder.dim_scalar(length));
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

Translation import_dft(NodeReader& node) {
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const std::int64_t default_axis = node.opset() < 20 ? node.integer("axis", 1) : -2;
  return [=](Builder& builder, const Exprs& in) {
    const int axis = in[0].axis(in[2] ? single_integer(in[2], "axis") : default_axis);
    if (axis == in[0].rank() - 1) invalid("the last axis holds the parts of each number");
    const Expr x = move_axis(checked_signal(in[0]), axis, -2);
    const Dim whole = inverse && onesided ? 2 * (x.dim(-2) - 1) : x.dim(-2);
    const Dim length = in[1] ? single_dim(in[1], "dft_length") : whole;
    builder.require_at_least(length, 1, "the length of the transform");
    const Expr y = !inverse   ? forward_transform(with_length(x, length), onesided)
                   : onesided ? inverse_of_one_side(x, length)
                              : inverse_transform(with_length(x, length));
    return cast(move_axis(y, -2, axis), in[0].dtype());
  };
}

Translation import_stft(NodeReader& node) {
  const bool onesided = node.flag("onesided", true);
  return [=](Builder& builder, const Exprs& in) {
    // PyTorch leaves out the last axis of a real signal.
    const Expr signal = checked_signal(in[0].rank() == 2 ? unsqueeze(in[0], {2}) : in[0]);
    const Expr& window = in[2];
    expect_rank(signal, 3, "the signal");
    const Dim length = in[3]    ? single_dim(in[3], "frame_length")
                       : window ? window.size()
                                : signal.dim(1);
    const Windows framing{1, length, single_integer(in[1], "frame_step")};
    Expr frames = move_axis(builder.emit(framing, {signal}), -1, -2);
    if (window) {
      expect_shape(window, {length}, "the window");
      frames = frames * unsqueeze(widened(window), {1});
    }
    return cast(forward_transform(frames, onesided), in[0].dtype());
  };
}

// The bins [count] at which the triangles of a mel filter bank start, peak and end.
Expr mel_corners(const Dim& count, const Expr& lowest, const Expr& highest, const Expr& dft_length,
                 const Expr& sample_rate) {
  constexpr double kBreakHertz = 700;
  Builder& builder = lowest.builder();
  const auto pitch = [](const Expr& hertz) { return unary(Fn::Log, 1 + hertz / kBreakHertz); };
  const Expr step =
      (pitch(highest) - pitch(lowest)) / cast(builder.dim_scalar(count), lowest.dtype());
  // From the lowest edge on, so that it is exact there.
  const Expr ratios = unary(Fn::Exp, cast(builder.iota(count), lowest.dtype()) * step);
  const Expr hertz = (lowest + kBreakHertz) * ratios - kBreakHertz;
  return unary(Fn::Floor, (dft_length + 1) * hertz / sample_rate);
}

Translation import_mel_weight_matrix(NodeReader& node) {
  const DType dtype = node.dtype("output_datatype").value_or(DType::float32);
  return [=](Builder& builder, const Exprs& in) {
    const auto real = [&](int input, std::string_view what) {
      return cast(as_scalar(in[input], what), DType::float64);
    };
    const Dim filters = single_dim(in[0], "num_mel_bins");
    const Dim bins = single_dim(in[1], "dft_length") / 2 + 1;
    const Expr corners =
        mel_corners(filters + 2, real(3, "lower_edge_hertz"), real(4, "upper_edge_hertz"),
                    real(1, "dft_length"), real(2, "sample_rate"));
    const Expr bin = cast(iota_along(builder, bins, 0, 2), DType::float64);
    const Expr peak = slice(corners, 0, 1, filters);
    const Expr foot =
        select(bin < peak, slice(corners, 0, 0, filters), slice(corners, 0, 2, filters));
    const Expr width = binary(Fn::Max, unary(Fn::Abs, foot - peak), scalar_like(peak, 1));
    return cast(unary(Fn::Relu, (width - unary(Fn::Abs, bin - peak)) / width), dtype);
  };
}

constexpr Operator kSpectralOperators[] = {
    {"DFT", 17, {1, 3}, 1, import_dft},
    {"MelWeightMatrix", 17, {5, 5}, 1, import_mel_weight_matrix},
    {"STFT", 17, {2, 4}, 1, import_stft},
};

}  // namespace

OperatorTable spectral_operators() { return kSpectralOperators; }

}  // namespace nnc::importer
