// Models between QuantizeLinear and DequantizeLinear, which stay in integers from layer to layer.
// The reference is -O0, which computes each step in floats as the model spells it.
#include <gmock/gmock.h>

#include <cmath>

#include "interpreter/runner.h"
#include "tests/arithmetic/trial.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Outcome {
  std::string classes;  // of the nodes after the passes
  Tensor output;
};

Outcome run_optimized(const std::string& text, const Feeds& feeds, const std::string& isa = {}) {
  Outcome outcome;
  Options options;
  options.after_pass = [&](const std::string&, const Graph& graph) {
    outcome.classes.clear();
    for (const auto& node : graph.nodes())
      outcome.classes += fmt::format("{} ", node->op.class_name());
  };
  Runner runner(std::make_shared<Session>(parse_model(text), options, interpreter_backend(isa)));
  outcome.output = runner.run(feeds)[0].tensor().clone();
  return outcome;
}

// Each goes from `a` and `b`, of [1, 4, 6, 6], to `r`. `w` is [4, 4, 3, 3], and `d` [4, 1, 3, 3].
const std::vector<std::string> kExactSteps = {
    "r = Add(a, b)",
    "r = Sub(a, b)",
    "r = Mul(a, b)",
    "s = Add(a, b)  r = Relu(s)",
    "r = Add(a, row)",
    "r = Max(a, b)",
    "r = Conv<pads = [1, 1, 1, 1]>(a, w, bias)",
    R"(s = Conv<strides = [2, 1]>(a, w)  t = Clip(s, low, high)
       r = MaxPool<kernel_shape = [2, 2]>(t))",
    "s = Conv<group = 4, pads = [1, 0, 1, 2]>(a, d, bias)  r = Relu(s)",
    "r = ConvTranspose<group = 4, strides = [2, 2]>(a, d, bias)",
    "r = ConvTranspose<strides = [1, 2]>(a, across)",
    "s = Flatten<axis = 3>(a)  r = Gemm<transB = 1>(s, m)",
    "r = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(a)",
    "r = AveragePool<kernel_shape = [2, 2], pads = [1, 1, 0, 0], count_include_pad = 1>(a)",
    "r = Concat<axis = 1>(a, b)",
    "s = Transpose<perm = [0, 3, 1, 2]>(a)  r = Pad(s, pads)",
    "r = Resize<mode = \"nearest\">(a, \"\", twice)",
    "r = LeakyRelu<alpha = 0.25>(a)",
};
const std::vector<std::string> kOtherSteps = {
    "r = GlobalAveragePool(a)",
    "r = Sigmoid(a)",
    "s = Tanh(a)  r = Mul(s, high)",
};

class QuantizedStep {
 public:
  // With powers of two as scales, floats compute exactly, and many results are ties.
  QuantizedStep(int seed, DType dtype, bool has_exact_scales)
      : trial_(seed), dtype_(dtype), has_exact_scales_(has_exact_scales) {}

  std::string model(const std::string& step) {
    std::string text =
        fmt::format("g ({0}[1, 4, 6, 6] qa, {0}[1, 4, 6, 6] qb) => ({0} y) <", dtype_);
    for (const char* name : {"a", "b", "y"}) text += coding(name);
    text += fmt::format("int8[4, 4, 3, 3] qw = {}, int8[4, 1, 3, 3] qd = {}, int8[4, 6] qm = {}, ",
                        weights(144), weights(36), weights(24));
    return text + R"(float[4] ws = {0.03125, 0.0625, 0.015625, 0.03125}, float low = {-0.5},
        float high = {1.5}, float[4] bias = {0.5, -1, 0, 0.25}, float[4] twice = {1, 1, 2, 2},
        float[6] row = {0.5, -1, 0, 0.25, 0.125, 2}, int64[8] pads = {0, 0, 1, 0, 0, 0, 2, 1}> {
      a = DequantizeLinear(qa, a_scale, a_zero)
      b = DequantizeLinear(qb, b_scale, b_zero)
      w = DequantizeLinear<axis = 0>(qw, ws)
      across = DequantizeLinear<axis = 1>(qw, ws)
      d = DequantizeLinear<axis = 0>(qd, ws)
      m = DequantizeLinear<axis = 0>(qm, ws)
      )" + step +
           "  y = QuantizeLinear(r, y_scale, y_zero) }";
  }

  Feeds feeds() {
    // Small enough that float32 holds every product of two.
    const Range range = is_byte(dtype_) ? range_of(dtype_) : Range{-2000, 2000};
    const auto values = [&] {
      return trial_.integers(dtype_, {1, 4, 6, 6}, range.min, range.max).tensor();
    };
    return {{"qa", values()}, {"qb", values()}};
  }

 private:
  std::string coding(const std::string& name) {
    const double odd = has_exact_scales_ ? 1 : 1 + trial_.between(1, 999) / 1000.0;
    const int exponent = static_cast<int>(trial_.between(4, 6)) + (is_byte(dtype_) ? 0 : 4);
    const std::int64_t zero = trial_.between(-40, 40) + (dtype_ == DType::uint8 ? 128 : 0);
    return fmt::format("float {0}_scale = {{{1:.12f}}}, {2} {0}_zero = {{{3}}}, ", name,
                       std::ldexp(odd, -exponent), dtype_, zero);
  }

  std::string weights(std::int64_t count) {
    const auto text = [](double value) { return fmt::format("{:.0f}", value); };
    return "{" + join(trial_.integers(DType::int8, {count}, -20, 20).values, ", ", text) + "}";
  }

  Trial trial_;
  DType dtype_;
  bool has_exact_scales_;
};

TEST(KeepIntegers, ExactStepsGiveTheModelsOwnIntegersOnEveryInstructionSet) {
  for (int seed = 0; const std::string& step : kExactSteps) {
    for (const DType dtype : {DType::uint8, DType::int8, DType::int16}) {
      SCOPED_TRACE(fmt::format("{}: {}", dtype, step));
      QuantizedStep made(++seed, dtype, /*has_exact_scales=*/true);
      const std::string text = made.model(step);
      const Feeds feeds = made.feeds();
      const Data expected = run(text, feeds, {.optimize = false})[0];
      for (const std::string& isa : available_isas()) {
        const auto [classes, output] = run_optimized(text, feeds, isa);
        EXPECT_TRUE(matches(output, expected, 0)) << isa;
        // A table for 16 bits would be too large, or not exact.
        if (dtype == DType::int16 && step.starts_with("r = LeakyRelu")) continue;
        EXPECT_THAT(classes, Not(HasSubstr("Dequantize")));
        EXPECT_THAT(classes, Not(HasSubstr("Quantize")));
      }
    }
  }
}

TEST(KeepIntegers, OtherScalesMoveOnlyWhatLiesAtATie) {
  std::int64_t count = 0, moved = 0;
  for (int seed = 0; const auto& steps : {kExactSteps, kOtherSteps}) {
    for (const std::string& step : steps) {
      SCOPED_TRACE(step);
      const DType dtype = ++seed % 2 == 0 ? DType::uint8 : DType::int8;
      QuantizedStep made(seed, dtype, /*has_exact_scales=*/false);
      const std::string text = made.model(step);
      const Feeds feeds = made.feeds();
      const auto [classes, output] = run_optimized(text, feeds);
      EXPECT_THAT(classes, Not(HasSubstr("Dequantize")));
      const Extents found = output.to_integers();
      const Extents expected = run(text, feeds, {.optimize = false})[0].tensor().to_integers();
      ASSERT_EQ(found.size(), expected.size());
      for (std::size_t i = 0; i < found.size(); ++i, ++count) {
        ASSERT_LE(std::abs(found[i] - expected[i]), 1);
        moved += found[i] != expected[i] ? 1 : 0;
      }
    }
  }
  EXPECT_LE(moved, count / 1000);
}

TEST(KeepIntegers, UnsignedSixteenBitsStayIntegersBetweenLayers) {
  const char* text = R"(g (float[1, 2] x) => (float[1, 2] y)
    <float s = {0.0009765625}, uint16 z = {30000}, int8[2, 2] qw = {1, -2, 3, -4}, float ws = {0.5}> {
    qx = QuantizeLinear(x, s, z)   fx = DequantizeLinear(qx, s, z)
    w = DequantizeLinear(qw, ws)
    p = MatMul(fx, w)
    qp = QuantizeLinear(p, s, z)   fp = DequantizeLinear(qp, s, z)
    t = Add(fp, fx)
    qt = QuantizeLinear(t, s, z)   y = DequantizeLinear(qt, s, z)
  })";
  const auto [classes, output] = run_optimized(text, {{"x", floats({1, 2}, {2, 20})}});
  EXPECT_EQ(classes, "Quantize IntegerMatMul Requantize Dequantize ");
  // The second product is -42, and is clipped to 30000 steps below zero.
  EXPECT_TRUE(matches(output, floats({1, 2}, {33, 20 - 30000.0 / 1024}), 0));
}

TEST(KeepIntegers, OperatorsOnQuantizedTensorsMakeNoFloats) {
  const char* text = R"(g (uint8[1, 1, 2, 2] x) => (uint8[1, 2, 1, 1] y)
    <float s = {0.5}, float fine = {0.00390625}, uint8 z = {0}, int8[1, 1, 1, 1] w = {2}, int8 wz = {0}> {
    c = QLinearConv(x, s, z, w, s, wz, s, z)
    a = com.microsoft.QLinearAdd(c, s, z, x, s, z, s, z)
    g = com.microsoft.QLinearSigmoid(x, s, z, fine, z)
    m = com.microsoft.QLinearMul(a, s, z, g, fine, z, s, z)
    j = com.microsoft.QLinearConcat<axis = 1>(s, z, a, s, z, m, s, z)
    y = com.microsoft.QLinearGlobalAveragePool(j, s, z, s, z)
  })";
  const Feeds feeds{{"x", Tensor::from_integers(DType::uint8, {1, 1, 2, 2}, Extents{0, 2, 4, 30})}};
  const auto [classes, output] = run_optimized(text, feeds);
  EXPECT_EQ(classes, "IntegerConv Requantize LookUp Requantize Concat IntegerConv ");
  EXPECT_EQ(output.to_integers(), (Extents{18, 18}));
}

TEST(KeepIntegers, ATensorThatIsAlsoWantedInFloatsIsComputedOnce) {
  const char* text = R"(g (int8[1, 2] x) => (int8[1, 2] y, float[1, 2] p)
    <float s = {0.5}, int8 z = {0}, int8[2, 2] qw = {1, -2, 3, -4}> {
    fx = DequantizeLinear(x, s)
    w = DequantizeLinear(qw, s)
    p = MatMul(fx, w)
    y = QuantizeLinear(p, s, z)
  })";
  const Feeds feeds{{"x", Tensor::from_integers(DType::int8, {1, 2}, Extents{2, 4})}};
  const auto [classes, output] = run_optimized(text, feeds);
  EXPECT_EQ(classes, "IntegerMatMul Quantize ");
  EXPECT_EQ(output.to_integers(), (Extents{7, -10}));
}

}  // namespace
}  // namespace nnc::test
