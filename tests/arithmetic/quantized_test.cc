// Quantization, and the pass that finds integer products.
#include "core/ops/quantized.h"

#include <cmath>

#include "tests/arithmetic/trial.h"

namespace nnc::test {
namespace {

using namespace ops;

// The class of each node after the passes, and the outputs.
std::pair<std::string, std::vector<Data>> optimized(const std::string& text, const Feeds& feeds) {
  std::string classes;
  Options options;
  options.after_pass = [&](const std::string&, const Graph& graph) {
    classes.clear();
    for (const auto& node : graph.nodes()) classes += fmt::format("{} ", node->op.class_name());
  };
  std::vector<Data> outputs = run(text, feeds, options);
  return {classes, outputs};
}

TEST(Quantized, RoundsHalvesToEvenAndSaturates) {
  for (int seed = 0; seed < 60; ++seed) {
    Trial trial(seed);
    Array x = trial.integers(DType::float32, trial.extents(), -600, 600);
    x.values[0] = seed % 2 == 0 ? 1e30 : -1e30;
    const auto to = trial.pick<DType>({DType::int8, DType::uint8, DType::int16, DType::uint16});
    const Range range = range_of(to);
    Array zero = trial.integers(to, {x.extents.back()}, range.min, range.max);
    Array expected(zero.dtype, x.extents);
    for_each_index(x.extents, [&](const Extents& i) {
      expected[i] = std::clamp(std::nearbyint(x[i] / 2) + zero[i], static_cast<double>(range.min),
                               static_cast<double>(range.max));
    });
    const Expr found = quantize(trial.input(x), trial.builder.scalar(DType::float32, 2),
                                trial.input(zero), zero.dtype);
    ASSERT_TRUE(matches(trial.run(found), expected.tensor(), 0)) << "seed " << seed;
  }
}

TEST(Quantized, AChosenScaleSpansTheElementsAndZero) {
  for (int seed = 0; seed < 60; ++seed) {
    Trial trial(seed);
    const Array x = trial.integers(DType::float32, trial.extents(), trial.pick({-900, -9, 0, 5}),
                                   trial.pick({5, 700}));
    const auto below = static_cast<float>(std::max(0.0, -std::ranges::min(x.values)));
    const float range = below + static_cast<float>(std::max(0.0, std::ranges::max(x.values)));
    const float scale = range == 0 ? 1 : range / 255;
    const Quantized found = quantize_dynamically(trial.input(x));
    const auto results = trial.run({found.scale, cast(found.zero, DType::float32)});
    ASSERT_TRUE(matches(results[0], floats({}, {scale}), 0)) << "seed " << seed;
    ASSERT_TRUE(matches(results[1], floats({}, {std::nearbyint(below / scale)}), 0))
        << "seed " << seed;
  }
}

TEST(Quantized, OneNanMakesAChosenScaleNan) {
  const char* text = "g (float[40] x) => (float s) { y, s, z = DynamicQuantizeLinear(x) }";
  for (const int place : {0, 17, 39}) {
    std::vector<double> x(40, 1);
    x[place] = NAN;
    EXPECT_TRUE(matches(run(text, {{"x", floats({40}, x)}})[0], floats({}, {NAN})));
  }
}

TEST(Quantized, AConvolutionComputesOnlyWhatIsKept) {
  const char* text = R"(g (uint8[1, 2, 6] x) => (int32[1, 2, 1] y)
    <int8[2, 1, 3] w = {1, -2, 3, -4, 5, 6}, uint8 z = {7}, int64[6] pads = {0, 0, 0, 0, 0, 2},
     int64[1] first = {4}, int64[1] last = {5}, int64[1] time = {2}> {
    padded = Pad(x, pads, z)
    all = ConvInteger<group = 2>(padded, w, z)
    y = Slice(all, first, last, time)
  })";
  const Feeds feeds{{"x", Tensor::from_integers(DType::uint8, {1, 2, 6},
                                                Extents{0, 0, 0, 0, 8, 9, 0, 0, 0, 0, 10, 5})}};
  const auto [classes, outputs] = optimized(text, feeds);
  EXPECT_TRUE(classes.ends_with("IntegerConv ")) << classes;
  EXPECT_TRUE(
      matches(outputs[0], Tensor::from_integers(DType::int32, {1, 2, 1}, Extents{-3, -22}), 0));
}

TEST(Quantized, OnlyPaddingWithTheZeroPointJoinsAConvolution) {
  for (const auto& [value, is_joined] : {std::pair{7, true}, {0, false}}) {
    const std::string text = fmt::format(R"(g (uint8[1, 1, 1] x) => (int32[1, 1, 1] y)
      <int8[1, 1, 2] w = {{1, 2}}, uint8 z = {{7}}, uint8 value = {{{}}}, int64[6] pads = {{0, 0, 1, 0, 0, 0}}> {{
      padded = Pad(x, pads, value)
      y = ConvInteger(padded, w, z)
    }})",
                                         value);
    const auto [classes, outputs] =
        optimized(text, {{"x", Tensor::from_integers(DType::uint8, {1, 1, 1}, Extents{10})}});
    EXPECT_EQ(classes, is_joined ? "IntegerConv " : "Pad IntegerConv ");
    EXPECT_EQ(outputs[0].tensors[0].to_integers(), Extents{value - 7 + 6});
  }
}

TEST(Quantized, DequantizingIsExact) {
  for (int seed = 0; seed < 30; ++seed) {
    Trial trial(seed);
    const auto from = trial.pick<DType>({DType::int8, DType::uint8, DType::int16, DType::uint16});
    const Range range = range_of(from);
    Array x = trial.integers(from, trial.extents(), range.min, range.max);
    Array zero = trial.integers(from, {x.extents.back()}, range.min, range.max);
    Array expected(DType::float32, x.extents);
    for_each_index(x.extents, [&](const Extents& i) { expected[i] = (x[i] - zero[i]) / 4; });
    const Expr found =
        dequantize({trial.input(x), trial.builder.scalar(DType::float32, 0.25), trial.input(zero)});
    ASSERT_TRUE(matches(trial.run(found), expected.tensor(), 0)) << "seed " << seed;
  }
}

TEST(Quantized, ADequantizedLayerBecomesOneIntegerProduct) {
  const char* text = R"(g (uint8[1, 2] x) => (float[1, 2] y)
    <float s = {0.5}, uint8 z = {10}, int8[2, 2] w = {1, -2, 3, -4}, float[2] ws = {1, 2}, float[2] b = {1, 1}> {
    fx = DequantizeLinear(x, s, z)
    fw = DequantizeLinear<axis = 1>(w, ws)
    p = MatMul(fx, fw)
    q = Add(p, b)
    y = Relu(q)
  })";
  const Feeds feeds{{"x", Tensor::from_integers(DType::uint8, {1, 2}, Extents{12, 14})}};
  const auto [classes, outputs] = optimized(text, feeds);
  EXPECT_EQ(classes, "IntegerMatMul ");
  EXPECT_TRUE(matches(outputs[0], floats({1, 2}, {8, 0})));
  EXPECT_TRUE(matches(outputs[0], run(text, feeds, {.optimize = false})[0]));
}

TEST(Quantized, ScalesAlongTheSumKeepAProductInFloats) {
  const char* text = R"(g (uint8[1, 2] x) => (float[1, 2] y)
    <float s = {1}, int8[2, 2] w = {1, -2, 3, -4}, float[2] ws = {1, 2}> {
    fx = DequantizeLinear(x, s)
    fw = DequantizeLinear<axis = 0>(w, ws)
    y = MatMul(fx, fw)
  })";
  const Feeds feeds{{"x", Tensor::from_integers(DType::uint8, {1, 2}, Extents{1, 2})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({1, 2}, {13, -18})));
}

TEST(Quantized, ASumTooLongForInt32KeepsAProductInFloats) {
  const char* text =
      R"(g (uint8[1, 40000] x, uint8[40000, 1] w) => (float[1, 1] y) <float s = {1}> {
    fx = DequantizeLinear(x, s)
    fw = DequantizeLinear(w, s)
    y = MatMul(fx, fw)
  })";
  const Tensor x = Tensor::from_integers(DType::uint8, {1, 40000}, Extents(40000, 240));
  EXPECT_TRUE(matches(run(text, {{"x", x}, {"w", x.reshaped({40000, 1})}})[0],
                      floats({1, 1}, {40000.0 * 240 * 240})));
}

TEST(Quantized, Float16ScalesAreCombinedInFloat32) {
  const char* text = R"(g (uint8[1, 1] a) => (uint8[1, 1] y)
    <float in = {0.0001220703125}, float out = {0.00000762939453125}, uint8 z = {0}> {
    s = Cast<to = 10>(in)
    t = Cast<to = 10>(out)
    y = QLinearMatMul(a, s, z, a, s, z, t, z)
  })";
  const auto byte = [](std::int64_t value) {
    return Tensor::from_integers(DType::uint8, {1, 1}, Extents{value});
  };
  // 2^7 * 2^-13, squared, in steps of 2^-17.
  EXPECT_TRUE(matches(run(text, {{"a", byte(128)}})[0], byte(32), 0));
}

TEST(Quantized, ADynamicLstmFollowsTheFloatOne) {
  const char* text = R"(g (float[5, 2, 2] x) => (float[5, 1, 2, 1] y, float[5, 1, 2, 1] exact)
    <int8[1, 2, 4] w = {9, -20, 30, 41, -52, 63, 7, -8}, int8[1, 1, 4] r = {11, 50, -33, 64},
     float[1] s = {0.01}, int8[1] z = {0}, int32[2] lengths = {4, 2}> {
    y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 1, direction = "reverse">(x, w, r, "", lengths, "", "", "", s, z, s, z)
    fw = DequantizeLinear(w, s)
    fr = DequantizeLinear(r, s)
    tw = Transpose<perm = [0, 2, 1]>(fw)
    tr = Transpose<perm = [0, 2, 1]>(fr)
    exact = LSTM<hidden_size = 1, direction = "reverse">(x, tw, tr, "", lengths)
  })";
  const auto outputs = run(text, {{"x", random_floats({5, 2, 2})}});
  EXPECT_TRUE(matches(outputs[0], outputs[1], 1.0 / 255));  // a step of the quantized input
}

}  // namespace
}  // namespace nnc::test
