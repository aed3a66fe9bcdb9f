#include "core/transforms/ranges/byte_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnc {
namespace {

// Gives the scale.
float round_channel(std::span<const float> weights, std::span<std::int8_t> bytes) {
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  // Any scale suits zeros, and this one keeps its product with the input's a normal number.
  const float scale =
      largest / INT8_MAX < std::numeric_limits<float>::min() ? 1 : largest / INT8_MAX;

  std::vector<std::pair<float, std::size_t>> errors(weights.size());
  double excess = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const float steps = weights[i] / scale;
    bytes[i] = static_cast<std::int8_t>(std::lround(steps));
    errors[i] = {static_cast<float>(bytes[i]) - steps, i};
    excess += errors[i].first;
  }
  const int direction = excess > 0 ? -1 : 1;
  const auto moved = errors.begin() + std::lround(std::abs(excess));
  for (auto& [error, i] : errors) error *= static_cast<float>(direction);
  std::ranges::nth_element(errors, moved);
  for (const auto& [error, i] : std::span(errors.begin(), moved)) {
    bytes[i] = static_cast<std::int8_t>(std::clamp(bytes[i] + direction, -INT8_MAX, INT8_MAX));
  }
  return scale;
}

}  // namespace

ops::Quantized round_to_bytes(const Expr& weights, int channel_axis) {
  Builder& builder = weights.builder();
  const Tensor rows = builder.decide(move_axis(weights, channel_axis, 0));
  const std::int64_t channels = rows.extents()[0], depth = rows.size() / channels;
  Extents along(weights.rank(), 1);
  along[channel_axis] = channels;
  Tensor bytes(DType::int8, rows.extents()), scales(DType::float32, along);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    scales.as<float>()[channel] =
        round_channel(rows.as<float>().subspan(channel * depth, depth),
                      bytes.as<std::int8_t>().subspan(channel * depth, depth));
  }
  return {move_axis(builder.constant(bytes), 0, channel_axis), builder.constant(scales)};
}

}  // namespace nnc
