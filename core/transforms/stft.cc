#include "core/transforms/stft.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ops/movement.h"
#include "core/ops/spectral.h"

namespace nnc {
namespace {

using Stft = Options::Stft;

// Windows are periodic, as torch's are.
double window_at(const Stft& stft, std::int64_t index) {
  const double step = std::numbers::pi / static_cast<double>(stft.length);
  const double angle = step * static_cast<double>(index);
  const auto hann = [](double x) { return std::sin(x) * std::sin(x); };
  switch (stft.window.value()) {
    case Stft::Window::hann: return hann(angle);
    case Stft::Window::sqrt_hann: return std::sin(angle);
    case Stft::Window::hamming: return 0.54 - 0.46 * std::cos(2 * angle);
    case Stft::Window::vorbis: return std::sin(std::numbers::pi / 2 * hann(angle + step / 2));
    case Stft::Window::rectangular: break;
  }
  return 1;
}

// For each place in a hop, the sum of the squared windows that cover it.
std::vector<double> coverage(const Stft& stft) {
  std::vector<double> sums(stft.hop);
  for (std::int64_t i = 0; i < stft.length; ++i) {
    sums[i % stft.hop] += window_at(stft, i) * window_at(stft, i);
  }
  return sums;
}

// The window, over `divisors`, which repeat.
Expr window_over(const std::vector<double>& divisors, const Stft& stft, Builder& builder) {
  std::vector<double> values(stft.length);
  for (std::int64_t i = 0; i < stft.length; ++i) {
    values[i] = window_at(stft, i) / divisors[i % divisors.size()];
  }
  return builder.constant(Tensor::from_doubles(DType::float32, {stft.length}, values));
}

// A window that is shorter than the transform lies in its middle.
std::int64_t window_start(const Stft& stft) { return (stft.size - stft.length) / 2; }

// These take [bins, 2].
Expr magnitudes(const Expr& z) { return unary(Fn::Sqrt, reduce(Fn::Sum, z * z, {1})); }

Expr complex_product(const Expr& z, const Expr& w) {
  const Expr a = slice(z, 1, 0, 1), b = slice(z, 1, 1, 1);
  const Expr c = slice(w, 1, 0, 1), d = slice(w, 1, 1, 1);
  return concat({a * c - b * d, a * d + b * c}, 1);
}

Expr phases(const Expr& z) {
  const Expr one = z.builder().constant(Tensor::from_doubles(DType::float32, {2}, {{1, 0}}));
  const Expr size = magnitudes(z);
  return select(ops::equals(size, 0), one, z / size);
}

// As [bins, 1] or [bins, 2].
Expr bins_of(const Expr& result, std::int64_t bins) {
  const std::optional<SpectrumLayout> layout = spectrum_layout(result.shape(), bins);
  if (!layout || !is_float(result.dtype())) {
    unsupported("the model gives {}, which is not one frame of {} real or complex floats",
                result.type(), bins);
  }
  const Expr x = cast(result, DType::float32);
  if (layout == SpectrumLayout::parts_first) return transpose(reshape(x, {2, bins}), {1, 0});
  return reshape(x, {bins, layout == SpectrumLayout::real ? 1 : 2});
}

Expr new_spectrum(const Expr& result, const Expr& spectrum, const Stft& stft) {
  const Expr y = bins_of(result, stft.bins());
  if (y.dim(1) == 2) return stft.gives_mask.value_or(false) ? complex_product(spectrum, y) : y;
  return y * (stft.gives_mask.value_or(true) ? spectrum : phases(spectrum));
}

}  // namespace

std::optional<SpectrumLayout> spectrum_layout(const Shape& shape, std::int64_t bins) {
  Shape sizes = shape;
  std::erase_if(sizes, [](const Dim& dim) { return !dim.is_constant() || dim == 1; });
  if (sizes == Shape{bins}) return SpectrumLayout::real;
  if (sizes == Shape{bins, 2}) return SpectrumLayout::parts_last;
  if (sizes == Shape{2, bins}) return SpectrumLayout::parts_first;
  return std::nullopt;
}

void check_invertible(const Stft& stft) {
  // Below this, synthesis would amplify some samples' errors a thousand times.
  constexpr double kLeastCoverage = 1e-6;
  if (stft.hop <= stft.length && std::ranges::min(coverage(stft)) >= kLeastCoverage) return;
  invalid("--hop is {}, at which windows of {} samples overlap too little to give the sound back",
          stft.hop, stft.length);
}

Analysis analyze(const Expr& samples, const Expr& history, const Type& features, const Stft& stft) {
  const Expr frame = concat({history, samples}, 0);
  const std::int64_t start = window_start(stft);
  const Expr padded = ops::pad_axis(frame * window_over({1}, stft, frame.builder()), 0, start,
                                    stft.size - stft.length - start);
  const Expr spectrum =
      ops::fourier(unsqueeze(padded, {1}), 0, stft.size, /*inverse=*/false, /*onesided=*/true);

  const SpectrumLayout layout = spectrum_layout(features.shape, stft.bins()).value();
  Expr laid_out = spectrum;
  if (layout == SpectrumLayout::real) laid_out = magnitudes(spectrum);
  if (layout == SpectrumLayout::parts_first) laid_out = transpose(spectrum, {1, 0});
  return {cast(reshape(laid_out, features.shape), features.dtype), spectrum,
          slice(frame, 0, stft.hop, stft.delay())};
}

Synthesis synthesize(const Expr& result, const Expr& spectrum, const Expr& overlap,
                     const Stft& stft) {
  const Expr signal = ops::fourier(new_spectrum(result, spectrum, stft), 0, stft.size,
                                   /*inverse=*/true, /*onesided=*/true);
  const Expr frame = slice(squeeze(signal, {1}), 0, window_start(stft), stft.length);
  const Expr sum = frame * window_over(coverage(stft), stft, frame.builder()) +
                   ops::pad_axis(overlap, 0, 0, stft.hop);
  return {slice(sum, 0, 0, stft.hop), slice(sum, 0, stft.hop, stft.delay())};
}

}  // namespace nnc
