// Seeded integer layers, with odd shapes and extreme values, that a Cortex-M target must compute
// to the same bits as the desktop's kernels.
#pragma once

#include <bit>

#include "core/ops/integer.h"
#include "tests/arithmetic/drawn_layers.h"

namespace nnc::test {

// Most bounds are those of the type, and most zero points the lower bound or near the middle.
inline Narrowing any_narrowing(Trial& trial, DType to) {
  const Range range = range_of(to == DType::int32 ? DType::int16 : to);
  Narrowing narrowing{
      to,
      trial.pick<Rounding>({Rounding::twice, Rounding::twice, Rounding::half_up,
                            Rounding::half_away, Rounding::half_even}),
      trial.pick({range.min, range.max, (range.min + range.max) / 2, range.max / 2}),
      range_of(to).min, range_of(to).max};
  if (trial.chance(5)) narrowing.low = narrowing.zero;
  if (trial.chance(5)) narrowing.high = trial.between(narrowing.zero, range.max);
  return narrowing;
}

// Mostly near 2^shift. Short mantissas give halves.
inline Multiplier any_multiplier(Trial& trial, std::int64_t shift, std::int64_t most_shift) {
  constexpr std::int64_t kHalf = 1 << 30;
  if (trial.chance(20)) return {0, 0};
  const std::int64_t mantissa =
      trial.pick({kHalf, kHalf + kHalf / 2, INT32_MAX, trial.between(kHalf, INT32_MAX)});
  shift = trial.chance(8) ? trial.between(-31, 2) : shift + trial.between(-1, 1);
  return {static_cast<std::int32_t>(trial.chance(20) ? -mantissa : mantissa),
          static_cast<int>(std::clamp<std::int64_t>(shift, -31, most_shift))};
}

inline DType any_result(Trial& trial) {
  return trial.pick<DType>(
      {DType::int8, DType::int8, DType::int8, DType::uint8, DType::int16, DType::int32});
}

// Gives `op` a narrowing, and `inputs` an offset and multipliers or scales that suit sums of
// `bits`.
template <class Op>
Expr with_any_epilogue(Trial& trial, Op op, Exprs inputs, std::int64_t columns, std::int64_t bits) {
  const auto constant = [&](const Array& values) {
    return trial.builder.constant(values.tensor());
  };
  const DType to = any_result(trial);
  const bool is_extreme = trial.chance(8);
  const std::int64_t bias = is_extreme ? INT32_MAX : std::int64_t{1} << bits;
  const std::int64_t count = trial.chance(4) ? 1 : columns;
  Array mantissas(DType::int32, {count}), shifts = mantissas, scales(DType::float32, {count});
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t most_shift = is_extreme || bits > 18 ? -1 : 2;  // so that products fit
    const auto [mantissa, shift] =
        any_multiplier(trial, std::min(bit_width(to), 16) - bits - 2, most_shift);
    mantissas[{i}] = mantissa;
    shifts[{i}] = shift;
    scales[{i}] = std::ldexp(mantissa, shift - 31);
  }
  const auto by_column = [&](const Array& values) {
    return count == 1 ? reshape(constant(values), {}) : constant(values);
  };
  inputs.resize(Op::kExponents + 1);
  inputs[Op::kOffset] = constant(trial.integers(DType::int32, {columns}, -bias, bias));
  if (trial.chance(5)) {
    inputs[Op::kScale] = by_column(scales);
    if (to != DType::int32) op.narrowing = any_narrowing(trial, to);
  } else if (!trial.chance(10)) {
    inputs[Op::kMantissas] = by_column(mantissas);
    inputs[Op::kExponents] = by_column(shifts);
    op.narrowing = any_narrowing(trial, to);
  }
  return trial.builder.emit(op, inputs);
}

// Like a trained model's, unless once in a while they come with the run.
inline Expr as_parameter(Trial& trial, const Array& values) {
  return trial.chance(8) ? trial.input(values) : trial.builder.constant(values.tensor());
}

inline Expr any_zero_point(Trial& trial, DType dtype, const Extents& varied) {
  Array zero = any_zero(trial, dtype, varied);
  zero.dtype = DType::int32;
  return as_parameter(trial, zero);
}

// About how many bits a sum of random products has.
inline std::int64_t bits_of_sums(DType activations, std::int64_t depth) {
  return bit_width(activations) + 5 +
         static_cast<int>(std::bit_width(static_cast<std::uint64_t>(depth))) / 2;
}

inline Expr any_convolution(Trial& trial) {
  const DrawnLayer layer = any_layer(trial);
  const DType dtype = any_activation(trial), weights = any_weight(trial);
  const std::int64_t columns = layer.y[1];
  Exprs inputs{
      trial.input(any_values(trial, dtype, layer.x)), {}, any_zero_point(trial, dtype, {}), {}};
  const bool only_sums = layer.op.groups == layer.x[1] && layer.op.groups == columns &&
                         !layer.op.transposed && trial.chance(4);
  if (!only_sums) {
    inputs[IntegerConv::kB] = as_parameter(trial, any_values(trial, weights, layer.weights));
    inputs[IntegerConv::kBZero] = any_zero_point(trial, weights, {columns});
  }
  return with_any_epilogue(
      trial, IntegerConv{layer.op.window, layer.op.groups, layer.op.transposed}, inputs, columns,
      bits_of_sums(dtype, product(layer.weights) / columns) - (only_sums ? 6 : 0));
}

// The usual layer of a small vision model, which has kernels of its own.
inline Expr any_square_depthwise(Trial& trial) {
  const DType dtype = any_activation(trial);
  const std::int64_t channels = trial.pick({8, 12, 24}), stride = trial.between(1, 2);
  const Exprs inputs{trial.input(any_values(trial, dtype, {1, channels, 5, 7})),
                     as_parameter(trial, any_values(trial, DType::int8, {channels, 1, 3, 3})),
                     any_zero_point(trial, dtype, {})};
  const Window window{{3, 3}, {stride, stride}, {1, 1}, {1, 1}, {1, 1}};
  return with_any_epilogue(trial, IntegerConv{window, channels}, inputs, channels,
                           bits_of_sums(dtype, 9));
}

inline Expr any_matrix_product(Trial& trial) {
  const std::int64_t rows = trial.pick({1, 1, 2, 4, 9, 14}),
                     depth = trial.pick({1, 6, 8, 20, 47, 200}),
                     columns = trial.pick({1, 4, 9, 14, 16});
  const DType dtype = any_activation(trial), weights = any_weight(trial);
  const Exprs inputs{trial.input(any_values(trial, dtype, {rows, depth})),
                     as_parameter(trial, any_values(trial, weights, {depth, columns})),
                     any_zero_point(trial, dtype, {rows, 1}),
                     any_zero_point(trial, weights, {columns})};
  return with_any_epilogue(trial, IntegerMatMul{}, inputs, columns, bits_of_sums(dtype, depth));
}

inline Expr any_requantization(Trial& trial) {
  const DType dtype = any_activation(trial), to = any_result(trial);
  const Fn function = trial.pick<Fn>({Fn::Identity, Fn::Sum, Fn::Sum, Fn::Sub, Fn::Prod});
  const bool is_sum = function == Fn::Sum || function == Fn::Sub;
  const int headroom = is_sum ? 28 - bit_width(dtype) : 0;
  const auto term = [&]() -> ScaledTerm {
    const std::int64_t zero = is_byte(dtype) ? trial.between(0, INT8_MAX) : 0;
    if (!is_sum) return {zero};
    return {zero, headroom,
            trial.chance(3) ? Multiplier{1 << 30, 0} : any_multiplier(trial, -1, 0)};
  };
  const int bits = (function == Fn::Prod ? 2 : 1) * bit_width(dtype) + headroom;
  const Requantize op{
      function, term(), term(),
      any_multiplier(trial, std::min(bit_width(to), 16) - bits + 1, bits > 16 ? 0 : 8),
      any_narrowing(trial, to)};
  const Extents shape{trial.pick({1, 7, 48, 101})};
  const Expr a = trial.input(any_values(trial, dtype, shape));
  return ops::requantize(
      op, a, function == Fn::Identity ? Expr() : trial.input(any_values(trial, dtype, shape)));
}

// With the channels last, as a convolution leaves them.
inline Expr any_max_pool(Trial& trial) {
  const Expr x =
      trial.input(any_values(trial, any_activation(trial), {1, 4, 5, trial.pick({3, 6, 20})}));
  return trial.builder.emit(Pool{Fn::Max, {{2, 3}, {2, 1}, {1, 1}, {0, 1}, {0, 1}}},
                            {transpose(x, {0, 3, 1, 2})});
}

// Between floats and integers, with halves, infinities and a NaN among the floats.
inline Expr any_coding(Trial& trial) {
  const DType dtype = trial.pick<DType>({DType::int8, DType::uint8, DType::int16, DType::uint16});
  const Range range = range_of(dtype);
  const Extents shape{trial.pick({5, 32, 67})};
  const Expr scale = trial.builder.scalar(DType::float32, trial.pick<double>({2, 0.37}));
  const Expr zero = trial.builder.scalar(DType::float32,
                                         static_cast<double>(trial.between(range.min, range.max)));
  if (trial.chance(3))
    return trial.builder.emit(Dequantize{},
                              {trial.input(any_values(trial, dtype, shape)), scale, zero});
  Array x = trial.integers(DType::float32, shape, range.min - range.max, range.max - range.min);
  std::ranges::copy(std::array<double, 4>{INFINITY, -INFINITY, NAN, -3e38}, x.values.begin());
  return trial.builder.emit(Quantize{dtype, trial.chance(2)}, {trial.input(x), scale, zero});
}

// Runs `count` layers as one program for `target`, in whatever `load` makes of it.
inline void expect_the_desktops_bits(
    int seed, int count, const Profile& target,
    const std::function<std::unique_ptr<Executable>(const Program&)>& load) {
  constexpr std::array kKinds{any_convolution,      any_matrix_product, any_requantization,
                              any_square_depthwise, any_convolution,    any_coding,
                              any_max_pool};
  Trial trial(seed);
  Exprs layers;
  layers.reserve(count);
  for (int i = 0; i < count; ++i) layers.push_back(kKinds[i % kKinds.size()](trial));
  const Graph graph = trial.builder.finish(layers);
  const Options desktop, options{.target = &target};
  const std::vector<Tensor> expected =
      trial.run(lower(graph, {kernels_for(available_isas()[0]), desktop}));
  const Program program = lower(graph, {KernelSet::portable(), options});
  const std::vector<Tensor> found = trial.run(program, *load(program));
  for (int i = 0; i < count; ++i) {
    EXPECT_TRUE(matches(found[i], expected[i], 0))
        << target.name << ", seed " << seed << ", layer " << i;
  }
}

inline const Profile& target_named(std::string_view name) {
  return *std::ranges::find(kernels::kProfiles, name, &Profile::name);
}

}  // namespace nnc::test
