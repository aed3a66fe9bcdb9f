// A model that reaches every kernel on coded weights: a table and a product that are stored in 4
// bits, and a GRU, a convolution and a depthwise one that --weights int8 narrows.
#pragma once

#include "driver/checking/comparison.h"
#include "tests/support/models.h"

namespace nnc::test {

// A target that has no quick integers does not round activations.
inline constexpr Tolerance kNarrowTolerance{.relative = 0, .absolute = 2e-4};

inline const char* narrow_model() {
  return R"(narrow (int64[11, 1] tokens, float[40, 70] table, float[40, 3] steps, float[1, 108, 40] w,
                    float[1, 108, 36] r, float[420, 36, 2] spread, float[420, 1, 10] taps)
      => (float[] y) <int64[1] direction = {1}> {
    codes = QuantizeLinear<axis = 1, block_size = 32, output_dtype = 22>(table, steps)
    rounded = DequantizeLinear<axis = 1, block_size = 32>(codes, steps)
    rows = Gather(rounded, tokens)
    columns = Transpose(rounded)
    likeness = MatMul(rows, columns)
    states = GRU<hidden_size = 36>(likeness, w, r)
    sequence = Squeeze(states, direction)
    channels = Transpose<perm = [1, 2, 0]>(sequence)
    wide = Conv(channels, spread)
    y = Conv<group = 420>(wide, taps)
  })";
}

inline Feeds narrow_feeds() {
  return {{"tokens", int64s({11, 1}, {0, 39, -1, 17, 5, 5, 21, 8, 33, 2, 16})}};
}

inline Options narrow_options(DType weights) {
  const auto small = [](const Extents& extents) {
    Tensor tensor = random_floats(extents, extents[0]);
    for (float& value : tensor.as<float>()) value /= 4;
    return tensor;
  };
  return {.weights = weights,
          .frozen = {{"table", small({40, 70})},
                     {"steps", floats({40, 3}, std::vector(120, 1.0 / 32))},
                     {"w", small({1, 108, 40})},
                     {"r", small({1, 108, 36})},
                     {"spread", small({420, 36, 2})},
                     {"taps", small({420, 1, 10})}}};
}

}  // namespace nnc::test
