// The integer products against plain loops, bit for bit, on every instruction set.
#include <cmath>

#include "core/ops/quantized.h"
#include "tests/arithmetic/drawn_layers.h"

namespace nnc::test {
namespace {

using namespace ops;

// Sums as they are, scaled to float32, or narrowed. Some scales are powers of two, which give
// halves.
struct Epilogue {
  Epilogue(Trial& trial, std::int64_t columns)
      : offset(trial.integers(DType::int32, {columns}, -9999, 9999)),
        scale(trial.integers(DType::float32, {columns}, 1, trial.chance(2) ? 2 : 999)),
        is_scaled(!trial.chance(4)),
        has_float_bias(is_scaled && trial.chance(3)) {
    const auto exponent = static_cast<int>(trial.between(-18, -2));
    for (double& value : scale.values) value = std::ldexp(value, exponent);
    if (has_float_bias) offset.dtype = DType::float32;
    if (!is_scaled || trial.chance(3)) return;
    to.to = any_activation(trial);
    const Range range = range_of(to.to);
    to.zero = trial.between(range.min, range.max);
    to.low = trial.chance(2) ? to.zero : range.min;
    to.high = range.max;
  }

  DType dtype() const { return is_scaled && to.to == DType::int32 ? DType::float32 : to.to; }

  double operator()(double sum, std::int64_t column) const {
    const double bias = offset.values[column];
    if (!is_scaled) return static_cast<std::int32_t>(static_cast<std::int64_t>(sum + bias));
    const auto to_float = [](double x) { return static_cast<double>(static_cast<float>(x)); };
    double real = to_float(to_float(has_float_bias ? sum : sum + bias) * scale.values[column]);
    if (has_float_bias) real = to_float(real + bias);
    if (to.to == DType::int32) return real;
    return std::clamp<double>(std::nearbyint(real) + static_cast<double>(to.zero),
                              static_cast<double>(to.low), static_cast<double>(to.high));
  }

  // The scales of the two operands.
  std::pair<Expr, Expr> scales(Trial& trial) const {
    if (!is_scaled) return {};
    return {trial.builder.scalar(DType::float32, 1), trial.input(scale)};
  }

  Array offset, scale;
  bool is_scaled, has_float_bias;
  Narrowing to;
};

TEST(IntegerProducts, MatrixProductsAreExact) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial trial(seed);
    const std::int64_t rows = trial.pick({1, 2, 9, 13, 51}), depth = trial.pick({0, 1, 9, 32, 67}),
                       columns = trial.pick({1, 9, 16, 35, rows > 9 ? 3 : 115});
    Array a = any_values(trial, any_activation(trial), {trial.between(1, 2), rows, depth});
    Array b = any_values(trial, any_weight(trial), {trial.between(1, 2), depth, columns});
    Array a_zero = any_zero(trial, a.dtype, {rows, 1}),
          b_zero = any_zero(trial, b.dtype, {columns});
    const Epilogue epilogue(trial, columns);
    Array expected(epilogue.dtype(), {std::max(a.extents[0], b.extents[0]), rows, columns});
    for_each_index(expected.extents, [&](const Extents& i) {
      const double *left = depth == 0 ? nullptr : &a[{i[0], i[1], 0}],
                   *right = depth == 0 ? nullptr : &b[{i[0], 0, i[2]}];
      const double left_zero = a_zero[i], right_zero = b_zero[i];
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k)
        sum += (left[k] - left_zero) * (right[k * columns] - right_zero);
      expected[i] = epilogue(sum, i[2]);
    });
    const auto [a_scale, b_scale] = epilogue.scales(trial);
    const Expr found = quantized_matmul({trial.input(a), a_scale, trial.input(a_zero)},
                                        {trial.input(b), b_scale, trial.input(b_zero)},
                                        trial.input(epilogue.offset), epilogue.to);
    ASSERT_TRUE(matches(trial.run(found), expected.tensor(), 0)) << "seed " << seed;
  }
}

// The sums of the layer. Its narrow side is the one whose positions each have a window.
Array convolved(const DrawnLayer& layer, Array& x, double x_zero, Array& weights,
                Array& weights_zero) {
  const Window& window = layer.op.window;
  const std::int64_t groups = layer.op.groups;
  const bool transposed = layer.op.transposed;
  const Extents &narrow = transposed ? layer.x : layer.y, &wide = transposed ? layer.y : layer.x;
  const std::int64_t narrow_group = narrow[1] / groups, wide_group = wide[1] / groups;
  Array sums(DType::float64, layer.y);
  Extents at(wide.size()), channel(1);
  for_each_index(layer.weights, [&](const Extents& tap) {
    Extents positions = narrow;
    positions[1] = 1;
    at[1] = tap[0] / narrow_group * wide_group + tap[1];
    channel[0] = transposed ? at[1] : tap[0];
    const double weight = weights[tap] - weights_zero[channel];
    for_each_index(positions, [&](Extents from) {
      from[1] = tap[0];
      for (std::size_t axis = 2; axis < wide.size(); ++axis) {
        at[axis] = from[axis] * window.strides[axis - 2] + tap[axis] * window.dilations[axis - 2] -
                   window.pads_begin[axis - 2].value();
        if (at[axis] < 0 || at[axis] >= wide[axis]) return;
      }
      sums[transposed ? at : from] += (x[transposed ? from : at] - x_zero) * weight;
    });
  });
  return sums;
}

TEST(IntegerProducts, ConvolutionsAreExact) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial trial(seed);
    const DrawnLayer layer = any_layer(trial);
    Array x = any_values(trial, any_activation(trial), layer.x);
    Array weights = any_values(trial, any_weight(trial), layer.weights);
    Array x_zero = any_zero(trial, x.dtype, {});
    Array weights_zero = any_zero(trial, weights.dtype, {layer.y[1]});
    const Epilogue epilogue(trial, layer.y[1]);
    Array expected = convolved(layer, x, x_zero.values[0], weights, weights_zero);
    expected.dtype = epilogue.dtype();
    for_each_index(layer.y, [&](const Extents& i) { expected[i] = epilogue(expected[i], i[1]); });
    const auto [x_scale, weights_scale] = epilogue.scales(trial);
    const Expr found =
        quantized_conv(layer.op, {trial.input(x), x_scale, trial.input(x_zero)},
                       {trial.input(weights), weights_scale, trial.input(weights_zero)},
                       trial.input(epilogue.offset), epilogue.to);
    ASSERT_TRUE(matches(trial.run(found), expected.tensor(), 0)) << "seed " << seed;
  }
}

TEST(IntegerProducts, ScaledSumsOfInt16MayNeedMoreThan32Bits) {
  constexpr std::int64_t kDepth = 1024;
  Trial trial(0);
  const Expr one = trial.builder.scalar(DType::float32, 1);
  const Expr found = quantized_matmul({trial.input({DType::int16, {1, kDepth}, INT16_MIN}), one},
                                      {trial.input({DType::int8, {kDepth, 1}, INT8_MIN}), one});
  EXPECT_TRUE(matches(trial.run(found), floats({1, 1}, {0x1p32}), 0));
}

}  // namespace
}  // namespace nnc::test
