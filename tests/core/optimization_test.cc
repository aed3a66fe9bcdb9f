// Each optimization shows in the optimized graph, and leaves the results as -O0 gives them.
#include <gmock/gmock.h>

#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::ElementsAre;

// Inputs whose names start with `w` are random weights, and those with `p` positive ones.
// Gives the classes of the optimized graph's nodes.
std::vector<std::string> optimized(const std::string& text) {
  const auto model = parse_model(text);
  Options options;
  Feeds feeds;
  unsigned seed = 0;
  for (const Declaration& input : model->inputs) {
    if (input.default_value) continue;
    Tensor values = random_floats(to_extents(input.shape.value()), ++seed);
    if (input.name[0] == 'p') {
      for (float& value : values.as<float>()) value += 2;
    }
    if (input.name[0] == 'w' || input.name[0] == 'p') {
      options.frozen[input.name] = values;
    } else {
      feeds[input.name] = values;
    }
  }
  const std::vector<Data> expected =
      run(model, feeds, {.optimize = false, .frozen = options.frozen});
  const std::vector<Data> actual = run(model, feeds, options);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(matches(actual[i], expected[i]));

  const Graph graph = optimize(specialize(*model, options, &feeds), {});
  std::vector<std::string> classes;
  for (const auto& node : graph.nodes()) classes.emplace_back(node->op.class_name());
  return classes;
}

TEST(Optimization, NarrowHeadsOnOneImageAreOneConvolution) {
  EXPECT_THAT(optimized(R"(
    g (float[1,5,9,9] x, float[1,5,1,1] w1, float[4,5,1,1] w2, float[4] wb, float[2,5,3,3] w3)
        => (float[] score, float[] box, float[] other) {
      score = Conv(x, w1)
      box = Conv(x, w2, wb)
      other = Conv(x, w3)
    })"),
              ElementsAre("Conv", "Slice", "Slice", "Conv"));
}

TEST(Optimization, AGatherReadsAnImageInAnyLayout) {
  const char* text = R"(g (float[3,2] x, int64[2,2] i) => (float[] y) {
    image = Transpose(x)
    y = Gather<axis = 1>(image, i)
  })";
  const Feeds feeds{{"x", floats({3, 2}, {0, 10, 1, 11, 2, 12})},
                    {"i", int64s({2, 2}, {2, 0, 0, 1})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({2, 2, 2}, {2, 0, 0, 1, 12, 10, 10, 11})));
}

TEST(Optimization, AResidualBlockIsOneConvolution) {
  EXPECT_THAT(optimized(R"(
    g (float[2,4,5,5] x, float[4,2,3,3] w, float[4] ws, float[4] wb, float[4] wm, float[4] pv)
        => (float[] y) <int64[8] pads = {0,0,2,1,0,0,0,1}> {
      padded = Pad(x, pads)
      c = Conv<group = 2>(padded, w)
      n = BatchNormalization(c, ws, wb, wm, pv)
      s = Add(x, n)
      y = Relu(s)
    })"),
              ElementsAre("Conv"));
}

TEST(Optimization, AScaleFoldsIntoAGroupedTransposedConvolution) {
  EXPECT_THAT(optimized(R"(
    g (float[1,4,5] x, float[4,3,2] w, float[6] wb, float[6,1] p) => (float[] y) {
      c = ConvTranspose<group = 2, strides = [2]>(x, w, wb)
      y = Mul(c, p)
    })"),
              ElementsAre("Conv"));
}

TEST(Optimization, ASumThatDividesExactlyStaysExact) {
  const auto y = run(R"(g (float[1,3] x) => (y) <float[3,1] w = {1, 1, 1}, float n = {41}> {
    sum = MatMul(x, w)
    y = Div(sum, n)
  })",
                     {{"x", floats({1, 3}, {41, 0, 0})}});
  EXPECT_TRUE(matches(y[0], floats({1, 1}, {1}), 0));
}

TEST(Optimization, AScaleNeverPushesWeightsOutOfRange) {
  const auto scaled = [](const std::string& scale, double x, DType weights) {
    return run("g (float[1,1] x) => (y) <float[1,1] w = {2}, float s = {" + scale +
                   "}> { m = MatMul(x, w) y = Mul(m, s) }",
               {{"x", floats({1, 1}, {x})}}, {.weights = weights})[0];
  };
  EXPECT_TRUE(matches(scaled("-3e38", 0, DType::float32), floats({1, 1}, {0})));
  EXPECT_TRUE(matches(scaled("1e5", 1, DType::float16), floats({1, 1}, {2e5})));
  EXPECT_TRUE(matches(scaled("1e-9", 1e9, DType::float16), floats({1, 1}, {2})));
}

TEST(Optimization, AnExponentWithMoreAxesMakesNoNormalization) {
  EXPECT_THAT(optimized(R"(
    g (float[4] x) => (float[] y) <float[1,1] two = {2}, int64[1] last = {-1}, float e = {0.1}> {
      square = Pow(x, two)
      mean = ReduceMean(square, last)
      shifted = Add(mean, e)
      root = Sqrt(shifted)
      y = Div(x, root)
    })"),
              ::testing::Not(::testing::Contains("Normalize")));
}

TEST(Optimization, ABiasAndAnActivationReachTheirLayerThroughATranspose) {
  EXPECT_THAT(optimized(R"(
    g (float[3,4] x, float[4,5] w, float[5,1] wb) => (float[] y) {
      m = MatMul(x, w)
      t = Transpose(m)
      b = Sub(t, wb)
      y = Tanh(b)
    })"),
              ElementsAre("FullyConnected", "Transpose"));
}

TEST(Optimization, ABiasAlongAnotherAxisStaysApart) {
  EXPECT_THAT(optimized(R"(
    g (float[5,4] x, float[4,5] w, float[5,1] wb) => (float[] y) {
      m = MatMul(x, w)
      y = Add(m, wb)
    })"),
              ElementsAre("FullyConnected", "Elementwise"));
}

TEST(Optimization, ALayerThatIsNeededAsItIsIsNotComputedTwice) {
  EXPECT_THAT(optimized(R"(
    g (float[3,4] x, float[4,5] w) => (float[] m, float[] y) {
      m = MatMul(x, w)
      y = Relu(m)
    })"),
              ElementsAre("FullyConnected", "Unary"));
}

TEST(Optimization, PaddingWithAnotherValueStaysApart) {
  EXPECT_THAT(optimized(R"(
    g (float[1,2,5] x, float[2,2,3] w) => (float[] y) <int64[6] pads = {0,0,1,0,0,1}, float one = {1}> {
      padded = Pad(x, pads, one)
      y = Conv(padded, w)
    })"),
              ElementsAre("Pad", "Conv"));
}

TEST(Optimization, AConvolutionComputesOnlyThePositionsThatAreKept) {
  for (const std::string op : {"Conv", "ConvTranspose"}) {
    EXPECT_THAT(optimized(R"(
      g (float[1,2,9] x, float[2,2,3] w) => (float[] y)
          <int64[1] from = {0}, int64[1] to = {-2}, int64[1] time = {2}> {
        c = )" + op + R"(<pads = [4, 4], dilations = [2]>(x, w)
        y = Slice(c, from, to, time)
      })"),
                ElementsAre("Conv"));
  }
}

TEST(Optimization, UpsamplingReadsChannelsThatLieLast) {
  const auto y = run(R"(g (float[1,1,2,2] x) => (y) <float[4] scales = {1, 1, 2, 2}> {
    channels_first = Transpose<perm = [0,3,1,2]>(x)
    y = Resize(channels_first, , scales)
  })",
                     {{"x", floats({1, 1, 2, 2}, {1, 2, 3, 4})}});
  EXPECT_TRUE(
      matches(y[0], floats({1, 2, 2, 4}, {1, 1, 3, 3, 1, 1, 3, 3, 2, 2, 4, 4, 2, 2, 4, 4}), 0));
}

TEST(Optimization, AOneHotProductIsALookUp) {
  EXPECT_THAT(optimized(R"(
    g (float[40,1] x, float[3,5] w) => (float[] y) <float six = {6}, int32[3] all = {0, 1, 2}> {
      spread = Mul(x, six)
      classes = Cast<to = 6>(spread)
      hit = Equal(classes, all)
      one_hot = Cast<to = 1>(hit)
      y = MatMul(one_hot, w)
    })"),
              ::testing::Contains("Gather"));
}

TEST(Optimization, SpelledOutLayerNormalizationIsOneNode) {
  EXPECT_THAT(optimized(R"(
    g (float[3,20] x, float[20] ws, float[20] wb) => (float[] y)
        <int64[1] last = {-1}, float two = {2}, float epsilon = {0.001}> {
      mean = ReduceMean(x, last)
      d = Sub(x, mean)
      squares = Pow(d, two)
      variance = ReduceMean(squares, last)
      safe = Add(variance, epsilon)
      spread = Sqrt(safe)
      n = Div(d, spread)
      scaled = Mul(n, ws)
      y = Add(scaled, wb)
    })"),
              ElementsAre("Normalize"));
}

std::string gelu_with(const std::string& root) {
  return "g (float[50] x) => (float[] y) <float root = {" + root + R"(}, float one = {1},
      float half = {0.5}> {
    scaled = Div(x, root)
    e = Erf(scaled)
    shifted = Add(e, one)
    gated = Mul(x, shifted)
    y = Mul(gated, half)
  })";
}

TEST(Optimization, SpelledOutGeluIsOneNode) {
  EXPECT_THAT(optimized(gelu_with("1.4142135")), ElementsAre("Unary"));
  EXPECT_GT(optimized(gelu_with("1.4")).size(), 1);
}

TEST(Optimization, EqualNodesAreSharedAndDeadOnesDropped) {
  EXPECT_THAT(optimized(R"(
    g (float[4] x) => (float[] y) {
      a = Sin(x)
      b = Sin(x)
      unused = Cos(x)
      y = Add(a, b)
    })"),
              ElementsAre("Unary", "Elementwise"));
}

}  // namespace
}  // namespace nnc::test
