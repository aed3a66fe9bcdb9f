// The arithmetic of quantized models, against its definition and on every instruction set.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/lowering/lowering.h"
#include "core/ops/integer.h"
#include "runtime/executor.h"
#include "tests/support/models.h"
#include "tests/tflite/models.h"

namespace nnc::test {
namespace {

// A layer that multiplies x by 1/4.
Extents quarters(const std::string& op, const std::string& shape, const Extents& x) {
  const auto model = tflite_model({fmt::format(R"({{
    "tensors": {{"x": {{"type": "INT8", "shape": [1, 1, {}, 1], "scale": 1}},
                "w": {{"type": "INT8", "shape": {}, "scale": 1, "values": [1]}},
                "y": {{"type": "INT8", "scale": 4}}}},
    "inputs": ["x"], "outputs": ["y"], "operators": [{{"in": ["x", "w"], "out": ["y"], {}}}]}})",
                                               x.size(), shape, op)});
  return run(model, {{"x", integers(DType::int8, {1, 1, std::ssize(x), 1}, x)}})[0]
      .tensor()
      .to_integers();
}

TEST(TfliteRounding, AConvolutionRoundsTwiceAndADenseLayerOnce) {
  const Extents x{1, 2, 5, -1, -2, -5};
  EXPECT_EQ(quarters(R"("op": "CONV_2D", "Conv2DOptions": {"stride_w": 1, "stride_h": 1})",
                     "[1, 1, 1, 1]", x),
            (Extents{1, 1, 2, 0, -1, -1}));
  EXPECT_EQ(quarters(R"("op": "FULLY_CONNECTED")", "[1, 1]", x), (Extents{0, 1, 1, 0, -1, -1}));
}

TEST(TfliteRounding, QuantizeTakesHalvesAwayFromZero) {
  const auto model =
      tflite_model({R"({"tensors": {"x": {"shape": [6]}, "y": {"type": "INT8", "scale": 1}},
    "inputs": ["x"], "outputs": ["y"], "operators": [{"op": "QUANTIZE", "in": ["x"], "out": ["y"]}]})"});
  const Tensor x = floats({6}, {0.5, 2.5, -2.5, std::nextafter(1.5F, 0.0F), HUGE_VAL, -HUGE_VAL});
  EXPECT_EQ(run(model, {{"x", x}})[0].tensor().to_integers(), (Extents{1, 3, -3, 1, 127, -128}));
}

// TensorFlow Lite Micro runs these, and LiteRT does not, so the float model is the oracle.
TEST(TfliteLstm, OneOfInt16FollowsItsFloatOriginal) {
  const auto last_h = [](const std::string& tensors, const Tensor& x) {
    const auto model =
        tflite_model({R"({"tensors": {)" + tensors + R"(}, "inputs": ["x"], "outputs": ["y"],
      "operators": [{"op": "UNIDIRECTIONAL_SEQUENCE_LSTM", "out": ["y"],
        "in": ["x", "w", "r", "w", "r", "r", "w", "w", "w", "", "", "", "b", "b", "b", "b", "", "", "h", "c"],
        "UnidirectionalSequenceLSTMOptions": {"fused_activation_function": "TANH"}}]})"});
    return run(model, {{"x", x}})[0].tensor().to_doubles().back();
  };
  const double real = last_h(R"("x": {"shape": [1, 3, 1]}, "y": {},
    "w": {"shape": [1, 1], "values": [1.25]}, "r": {"shape": [1, 1], "values": [-0.5]},
    "b": {"shape": [1], "values": [0.25]},
    "h": {"shape": [1, 1], "is_variable": true}, "c": {"shape": [1, 1], "is_variable": true})",
                             floats({1, 3, 1}, {0.5, -1, 2}));
  const double steps = last_h(R"("x": {"type": "INT16", "shape": [1, 3, 1], "scale": 1e-4},
    "y": {"type": "INT16", "scale": 5e-5},
    "w": {"type": "INT8", "shape": [1, 1], "scale": 0.01, "values": [125]},
    "r": {"type": "INT8", "shape": [1, 1], "scale": 0.01, "values": [-50]},
    "b": {"type": "INT64", "shape": [1], "scale": 1e-6, "values": [250000]},
    "h": {"type": "INT16", "shape": [1, 1], "scale": 5e-5, "is_variable": true},
    "c": {"type": "INT16", "shape": [1, 1], "scale": 0.00048828125, "is_variable": true})",
                              integers(DType::int16, {1, 3, 1}, {5000, -10000, 20000}));
  EXPECT_GT(real, 0.1);
  EXPECT_NEAR(steps * 5e-5, real, 1e-3);
}

class IntegerOps : public testing::Test {
 protected:
  std::int64_t draw(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Tensor draw(DType dtype, const Extents& extents) {
    Extents values(product(extents));
    for (std::int64_t& value : values) value = draw(range_of(dtype).min, range_of(dtype).max);
    return integers(dtype, extents, values);
  }

  static void expect_on_every_isa(const Tensor& x, const std::function<Expr(const Expr&)>& build,
                                  const Extents& expected) {
    const Options options;
    BuildContext context{options};
    Builder builder(context);
    const Graph graph = builder.finish({build(builder.input("x", type_of(x)))});
    for (const std::string& isa : available_isas()) {
      EXPECT_EQ(execute(lower(graph, {KernelSet(isa), options}), {&x, 1})[0].to_integers(),
                expected)
          << isa;
    }
  }

  static std::int64_t rounded(std::int64_t x, const Multiplier& multiplier, Rounding rounding) {
    const auto half_up = [](std::int64_t value, int bits) {
      return ((value >> (bits - 1)) + 1) >> 1;
    };
    const auto half_away = [&](std::int64_t value, int bits) {
      return value < 0 ? -half_up(-value, bits) : half_up(value, bits);
    };
    const std::int64_t product = x * multiplier.mantissa;
    if (rounding == Rounding::half_even) {
      return std::llrint(std::ldexp(static_cast<long double>(product), multiplier.shift - 31));
    }
    if (rounding == Rounding::half_away) return half_away(product, 31 - multiplier.shift);
    if (rounding == Rounding::half_up || multiplier.shift >= 0)
      return half_up(product, 31 - multiplier.shift);
    return half_away(half_up(product, 31), -multiplier.shift);
  }

  std::mt19937_64 random_{1};
};

TEST_F(IntegerOps, RequantizeRoundsAsItsModeSays) {
  for (int trial = 0; trial < 120; ++trial) {
    const auto rounding = static_cast<Rounding>(trial / 2 % 4);
    const Tensor x = draw(trial % 2 == 0 ? DType::int8 : DType::int32, {draw(1, 40)});
    const auto mantissa =
        static_cast<std::int32_t>(trial % 5 < 2 ? 1 << 30 : draw(-INT32_MAX, INT32_MAX));
    const Multiplier multiplier{mantissa,
                                static_cast<int>(trial % 2 == 0 ? draw(-4, 4) : draw(-31, 0))};
    Extents expected = x.to_integers();
    for (std::int64_t& value : expected) value = rounded(value, multiplier, rounding);
    const Requantize op{.multiplier = multiplier, .narrowing = {.rounding = rounding}};
    expect_on_every_isa(
        x, [&](const Expr& in) { return ops::requantize(op, in); }, expected);
  }
}

TEST_F(IntegerOps, ALookUpGivesEachByteItsEntry) {
  const Tensor x = draw(DType::uint8, {2000}), table = draw(DType::int8, {256});
  const Extents entries = table.to_integers();
  Extents expected = x.to_integers();
  for (std::int64_t& value : expected) value = entries[value];
  expect_on_every_isa(
      x,
      [&](const Expr& in) {
        return in.builder().emit(LookUp{}, {in, in.builder().constant(table)});
      },
      expected);
}

TEST_F(IntegerOps, MaxPoolingTakesChannelsSideBySide) {
  for (const DType dtype : {DType::int8, DType::uint8, DType::int16}) {
    for (const std::int64_t channels : {2, 3, 16, 21, 70}) {
      const Tensor x = draw(dtype, {1, 4, channels});
      const Extents in = x.to_integers();
      Extents expected;
      for (std::int64_t i = 0; i < 3 * channels; ++i)
        expected.push_back(std::max(in[i], in[i + channels]));
      const auto pool = [](const Expr& last) {
        const Pool op{Fn::Max, {{2}, {1}, {1}, {0}, {0}}};
        return transpose(last.builder().emit(op, {transpose(last, {0, 2, 1})}), {0, 2, 1});
      };
      expect_on_every_isa(x, pool, expected);
    }
  }
}

// One spatial axis, with padding in front. It is dense, grouped or depthwise.
TEST_F(IntegerOps, AConvolutionIsExact) {
  constexpr DType kTypes[] = {DType::int8, DType::uint8, DType::int16};
  for (int trial = 0; trial < 60; ++trial) {
    const DType dtype = kTypes[trial % 3];
    const bool is_depthwise = trial % 4 == 0;
    const std::int64_t groups = is_depthwise ? draw(2, 70) : draw(1, 2), taps = draw(1, 3),
                       pads = draw(0, 2);
    const std::int64_t depth = is_depthwise ? 1 : draw(1, 9),
                       width = is_depthwise ? 1 : draw(1, 70), length = draw(3, 45);
    const Tensor x = draw(dtype, {1, groups * depth, length}),
                 weights = draw(DType::int8, {groups * width, depth, taps});
    const std::int64_t x_zero = dtype == DType::int16 ? 0 : draw(0, 100),
                       weights_zero = trial % 5 == 0 ? draw(-99, 99) : 0;
    const Multiplier multiplier{static_cast<std::int32_t>(draw(1 << 30, INT32_MAX)), -9};
    const Range range = range_of(dtype);
    const Narrowing to{dtype, Rounding::twice, 5, trial % 2 == 0 ? 5 : range.min, range.max};

    const Extents in = x.to_integers(), w = weights.to_integers();
    Extents expected;
    for (std::int64_t channel = 0; channel < groups * width; ++channel) {
      for (std::int64_t first = -pads; first + taps <= length; ++first) {
        std::int64_t sum = 0;
        for (std::int64_t k = 0; k < depth * taps; ++k) {
          const std::int64_t place = first + k % taps, row = channel / width * depth + k / taps;
          if (place >= 0)
            sum += (in[row * length + place] - x_zero) *
                   (w[channel * depth * taps + k] - weights_zero);
        }
        expected.push_back(
            std::clamp(rounded(sum, multiplier, to.rounding) + to.zero, to.low, to.high));
      }
    }
    const Conv geometry{{{taps}, {1}, {1}, {pads}, {0}}, groups};
    expect_on_every_isa(
        x,
        [&](const Expr& input) {
          return ops::integer_layer(
              input, x_zero,
              {geometry, input.builder().constant(weights), weights_zero, {}, {multiplier}, to});
        },
        expected);
  }
}

TEST_F(IntegerOps, SumsOfInt16MayNeedMoreThan32Bits) {
  constexpr std::int64_t kDepth = 1024;
  const Tensor x = integers(DType::int16, {1, kDepth}, Extents(kDepth, -32767));
  expect_on_every_isa(x,
                      [&](const Expr& input) {
                        return ops::integer_layer(
                            input, 0,
                            {.weights = input.builder().full(DType::int8, {1, kDepth}, 127),
                             .multipliers = {ops::to_multiplier(0x1p-18)},
                             .narrowing = ops::Coding{DType::int16}.narrowing()});
                      },
                      {-16256});
}

}  // namespace
}  // namespace nnc::test
