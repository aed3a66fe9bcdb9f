// Seeded operands and shapes for the tests of integer products.
#pragma once

#include "tests/arithmetic/trial.h"

namespace nnc::test {

// Any values, or in one trial of four only the two extremes, where saturating sums go wrong.
inline Array any_values(Trial& trial, DType dtype, const Extents& extents) {
  const Range range = range_of(dtype);
  Array values = trial.integers(dtype, extents, range.min, range.max);
  if (!trial.chance(4)) return values;
  for (double& value : values.values) {
    value = static_cast<double>(trial.chance(4) ? range.min : range.max);
  }
  return values;
}

inline Array any_zero(Trial& trial, DType dtype, const Extents& varied) {
  if (trial.chance(3)) return {dtype, {}, dtype == DType::uint8 ? 128.0 : 0.0};
  return any_values(trial, dtype, trial.chance(2) ? Extents{} : varied);
}

inline DType any_weight(Trial& trial) { return trial.pick<DType>({DType::int8, DType::uint8}); }
inline DType any_activation(Trial& trial) {
  return trial.chance(4) ? DType::int16 : any_weight(trial);
}

struct DrawnLayer {
  Conv op;
  Extents x, weights, y;
  std::int64_t inputs, outputs;  // of a group
};

// Of one to three axes: dense, grouped or depthwise, and sometimes transposed.
inline DrawnLayer any_layer(Trial& trial) {
  const bool is_depthwise = trial.chance(2);
  const std::int64_t groups = is_depthwise ? trial.pick({2, 8, 16, 19}) : trial.between(1, 2);
  const std::int64_t inputs = is_depthwise ? 1 : trial.pick({1, 3, 4}),
                     outputs = is_depthwise ? 1 : trial.pick({1, 2, 17});
  const bool transposed = trial.chance(5);
  DrawnLayer layer{
      {{}, groups, transposed},
      {1, groups * inputs},
      transposed ? Extents{groups * inputs, outputs} : Extents{groups * outputs, inputs},
      {1, groups * outputs},
      inputs,
      outputs};
  Window& window = layer.op.window;
  const std::int64_t axes = trial.pick({1, 2, 2, 2, 3}), longest = trial.between(0, axes - 1);
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const std::int64_t taps = axis == longest ? trial.pick({1, 3, 3, 3, 5}) : trial.between(1, 3),
                       stride = trial.pick({1, 1, 2}), dilation = trial.pick({1, 1, 1, 2}),
                       span = (taps - 1) * dilation + 1, before = trial.between(0, span / 2),
                       after = trial.between(0, (span - 1) / 2),
                       extent =
                           (transposed ? 1 : span) + (axis == longest ? trial.between(0, 18) : 1);
    window.kernel.push_back(taps);
    window.strides.push_back(stride);
    window.dilations.push_back(dilation);
    window.pads_begin.emplace_back(before);
    window.pads_end.emplace_back(after);
    layer.x.push_back(extent);
    layer.weights.push_back(taps);
    layer.y.push_back(transposed ? (extent - 1) * stride + span - before - after
                                 : (extent + before + after - span) / stride + 1);
  }
  return layer;
}

}  // namespace nnc::test
