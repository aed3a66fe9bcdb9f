#include "core/transforms/weight_rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnc {
namespace {

// Beyond this, the largest code times its scale might overflow.
constexpr float kLargestRoundedWeight = 0x1p120F;

// A channel of zeros takes any scale.
Expr usable(const Expr& scale) {
  return unary(Fn::Clip, scale, std::numeric_limits<float>::min(), HUGE_VALF);
}

// In a sinusoid, each tap is a fixed multiple of the sum of its two neighbours, and under a window
// nearly so. In trained weights the neighbours explain next to nothing.
bool is_tuned_filter(const std::vector<double>& taps) {
  constexpr double kMostUnexplained = 0.06;  // of the taps' energy; noise leaves 2
  if (std::ranges::count(taps, taps[0]) == std::ssize(taps)) return false;  // these round exactly
  double energy = 0, shared = 0, around = 0;
  for (std::size_t k = 1; k + 1 < taps.size(); ++k) {
    const double neighbours = taps[k - 1] + taps[k + 1];
    energy += taps[k] * taps[k];
    shared += taps[k] * neighbours;
    around += neighbours * neighbours;
  }
  return energy > 0 && around - shared * shared / energy < kMostUnexplained * energy &&
         std::ranges::count(taps, 0.0) < std::ssize(taps) * 3 / 4;
}

bool holds_tuned_filters(const Expr& weights, int channel_axis) {
  constexpr std::int64_t kFewestTaps = 32, kMostSamples = 16;
  const auto values = weights.constant()->as<float>();
  const std::int64_t channels = weights.dim(channel_axis).value();
  const std::int64_t run = product(std::span(weights.shape()).subspan(channel_axis + 1)).value();
  if (std::ssize(values) < kFewestTaps * channels || values.empty()) return false;

  const std::int64_t samples = std::min(channels, kMostSamples);
  std::int64_t tuned = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    std::vector<double> taps;
    const std::int64_t channel = sample * channels / samples;
    for (std::int64_t first = channel * run; first < std::ssize(values); first += channels * run) {
      taps.insert(taps.end(), values.begin() + first, values.begin() + first + run);
    }
    tuned += is_tuned_filter(taps) ? 1 : 0;
  }
  return 2 * tuned > samples;
}

Tensor round_with_carry(const Tensor& steps, const InputRuns& inputs) {
  Tensor codes(DType::uint8, steps.extents());
  std::vector<float> lost(inputs.stride);
  for (std::int64_t i = 0, run = 0; i < steps.size(); ++run) {
    if (run % inputs.count == 0) std::ranges::fill(lost, 0);
    for (float& error : lost) {
      const float wanted = std::clamp<float>(steps.as<float>()[i] + error / 2, 0, UINT8_MAX);
      const float code = std::nearbyint(wanted);
      codes.as<std::uint8_t>()[i++] = static_cast<std::uint8_t>(code);
      error = wanted - code;
    }
  }
  return codes;
}

}  // namespace

bool is_kept_float(const Node& node, const Options& options) {
  return std::ranges::any_of(node.origins, [&](const Origin& origin) {
    return std::ranges::find(options.keep_float, origin.name) != options.keep_float.end();
  });
}

bool is_sensitive(const Expr& weights, int channel_axis) {
  const auto is_roundable = [](float weight) { return std::abs(weight) < kLargestRoundedWeight; };
  return !std::ranges::all_of(weights.constant()->as<float>(), is_roundable) ||
         holds_tuned_filters(weights, channel_axis);
}

ops::Quantized round_to_span(const Expr& weights, const Extents& summed, const InputRuns& inputs) {
  const Expr below = unary(Fn::Relu, -reduce(Fn::Min, weights, summed));
  const Expr scale =
      usable((unary(Fn::Relu, reduce(Fn::Max, weights, summed)) + below) / UINT8_MAX);
  const Expr zero = unary(Fn::Round, below / scale);
  const Expr steps = weights / scale + zero;
  return {weights.builder().constant(round_with_carry(*steps.constant(), inputs)), scale, zero};
}

}  // namespace nnc
