// What the backend suite leaves out: symbolic shapes, old versions and edge cases.
#include "interpreter/runner.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::IsSubstring;

constexpr std::int64_t kShortest = 3;
constexpr std::int64_t kLongest = 9;

// Each computes y from x [1, 2, T].
class SymbolicLength : public ::testing::TestWithParam<const char*> {};

TEST_P(SymbolicLength, OneProgramAgreesWithOnePerLength) {
  const auto model = parse_model(std::string(R"(g (float[1, 2, T] x) => (y) <
      int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] five = {5},
      int64[1] back = {-1}, int64[1] back2 = {-2}, int64[1] back5 = {-5},
      int64[1] huge = {9223372036854775807}, int64[1] tiny = {-9223372036854775807},
      int64[3] keep = {0, -1, 2}, int64[3] repeats = {2, 1, 3}, int64[6] pads = {0, 0, -1, 0, 1, 2},
      float[3] twice = {1, 1, 2}, float[3] odd = {1, 1, 1.5}, float[3] half = {1, 1, 0.5},
      float[3] barely = {1, 1, 1.2}, int64[6] shift = {0, 0, -5, 0, 0, 4},
      float[2, 2, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}> {)") +
                                 GetParam() + "}");
  const Options bounded{.dims = {{"T", {kShortest, kLongest}}}};
  const auto session = std::make_shared<const Session>(model, bounded);
  Runner runner(session);
  for (std::int64_t length = kShortest; length <= kLongest; ++length) {
    const Feeds feeds = {{"x", random_floats({1, 2, length})}};
    EXPECT_TRUE(matches(runner.run(feeds)[0], run(model, feeds)[0])) << "T = " << length;
  }
  EXPECT_EQ(session->programs().size(), 1);
}

INSTANTIATE_TEST_SUITE_P(
    Operators, SymbolicLength,
    ::testing::Values(
        "y = Slice(x, one, huge, two)", "y = Slice(x, back5, five, two, two)",
        "y = Slice(x, five, back, two)", "y = Slice(x, back, tiny, two, back2)",
        "y = Slice(x, five, back5, two, back)", "y = Reshape(x, keep)", "y = Tile(x, repeats)",
        "y = Pad(x, pads)", R"(y = Pad<mode = "edge">(x, pads))",
        "a, y = Split<axis = 2, num_outputs = 2>(x)",
        R"(y = Conv<auto_pad = "SAME_LOWER", strides = [3]>(x, w))",
        R"(y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2]>(x, w))",
        R"(y = AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [3], strides = [2]>(x))",
        "a, y = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x)",
        R"(y = Resize(x, "", twice))", R"(y = Resize(x, "", odd))",
        R"(y = Resize<mode = "linear">(x, "", odd))",
        R"(y = Resize<mode = "linear">(x, "", barely))", R"(y = Resize(x, "", barely))",
        "y = Slice(x, back2, huge, two, back)", "y = Pad(x, shift)",
        R"(y = Resize<mode = "cubic", antialias = 1>(x, "", half))",
        "t = Shape<start = 2>(x)  y = Range(t, zero, back2)",
        "s = Shape(x)  y = ConstantOfShape(s)", "y = Trilu(x, one)", "y = Hardmax(x)",
        "i = ArgMax<axis = 1>(x)  y = GatherElements<axis = 1>(x, i)", "y = LRN<size = 2>(x)"));

TEST(Operators, OldSoftmaxWorksOnAllTheLaterAxes) {
  const std::string graph = "g (float[1, 2, 2] x) => (y) { y = Softmax<axis = 1>(x) }";
  const Feeds zeros = {{"x", Tensor(DType::float32, {1, 2, 2})}};
  EXPECT_EQ(run(with_opset(11, graph), zeros)[0].tensor().to_doubles()[0], 0.25);
  EXPECT_EQ(run(with_opset(13, graph), zeros)[0].tensor().to_doubles()[0], 0.5);
}

TEST(Operators, MaxPoolNeverPointsAtPadding) {
  const std::string text = R"(g () => (i) <uint8[1, 1, 3] x = {0, 0, 7}> {
    y, i = MaxPool<kernel_shape = [2], pads = [1, 1]>(x) })";
  EXPECT_TRUE(matches(run(text)[0], int64s({1, 1, 4}, {0, 0, 2, 2})));
}

TEST(Operators, ResizeTakesAScaleForWhatItMeans) {
  const std::string text = R"(g () => (y) <float[10] x = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
                                           float[1] scale = {0.6}> {
    y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, "", scale)
  })";
  EXPECT_TRUE(matches(run(text)[0], floats({6}, {0, 1, 3, 5, 6, 8})));
}

TEST(Operators, SymmetricResizeKeepsTheCenter) {
  const std::string text = R"(g () => (y) <float[5] x = {0, 1, 2, 3, 4}, float[1] scale = {1.5}> {
    y = Resize<coordinate_transformation_mode = "half_pixel_symmetric", nearest_mode = "floor">(
        x, "", scale)
  })";
  EXPECT_TRUE(matches(run(text)[0], floats({7}, {0, 0, 1, 2, 2, 3, 4})));
}

TEST(Operators, NgramsAreWeighedByTheirPlaceInThePool) {
  const std::string text = R"(g (int64[5] x) => (y) {
    y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2,
                        max_skip_count = 1, pool_int64s = [7, 7, 8], ngram_counts = [0, 1],
                        ngram_indexes = [2, 0], weights = [0.5, 10.0]>(x) })";
  EXPECT_TRUE(
      matches(run(text, {{"x", int64s({5}, {7, 7, 8, 1, 7})}})[0], floats({3}, {20, 0, 1.5})));
}

TEST(Operators, LogSumExpSurvivesLargeValues) {
  const std::string text = "g (float[2] x) => (y) { y = ReduceLogSumExp<keepdims = 0>(x) }";
  EXPECT_TRUE(matches(run(text, {{"x", floats({2}, {1000, 1000})}})[0], floats({}, {1000.6931})));
}

TEST(Operators, ThoseOfTheNewestOpsets) {
  const std::pair<const char*, Tensor> cases[] = {
      {"e = Expm1(tiny)  y = Div(e, tiny)", floats({}, {1})},
      {"l = Log1p(tiny)  y = Div(l, tiny)", floats({}, {1})},
      {"y = Expm1(v)", floats({2}, {-0.95021293, 19.085537})},
      {"y = Mod(v, two)", floats({2}, {1, 1})},
      {"y = Gemm<transB = 1>(v, m, two)", floats({2}, {5, 5})},
      {"y = Gemm<transA = 1>(cube, m, v)", floats({1, 1, 2}, {4, 13})},
      {R"(y = ScatterElements<reduction = "mean">(v, zeros, v))", floats({2}, {-1, 3})},
      {R"(y = ScatterElements<reduction = "mean">(whole, zeros, whole))", int64s({2}, {-2, 4})},
      {R"(y = SpaceToDepth<blocksize = 2, mode = "CRD">(image))",
       floats({1, 8, 1, 1}, {1, 2, 3, 4, 5, 6, 7, 8})},
      {"y = SwiGLU(two, two)", floats({}, {3.5231883})},
  };
  for (const auto& [nodes, expected] : cases) {
    const std::string text = R"(g () => (y) <
        float tiny = {1e-12}, float two = {2}, float[2] v = {-3, 3}, float[2, 2] m = {1, 2, 3, 4},
        float[1, 2, 1] cube = {1, 2}, float[1, 2, 2, 2] image = {1, 2, 3, 4, 5, 6, 7, 8},
        int64[2] zeros = {0, 0}, int64[2] whole = {-4, 4}> {)";
    EXPECT_TRUE(matches(run(with_opset(29, text + nodes + "}"))[0], expected)) << nodes;
  }
}

TEST(Operators, InputsThatDisagreeAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = RNN<hidden_size = 3>(x, x, x)", "hidden_size is 3, but R is float32[1, 2, 2]"},
      {"y = Conv<kernel_shape = [3]>(x, x)", "kernel_shape is [3]"},
      {"y = Reshape(x, three)", "4 elements"},
      {"y, z = Split<axis = 1>(x, three)", "split must have 2 values"},
      {"s = SequenceConstruct(x)  y = SequenceAt(s, three)", "position 3 is out of range"},
  };
  for (const auto& [nodes, expected] : cases) {
    const std::string text =
        fmt::format("g (float[1, 2, 2] x) => (y) <int64[1] three = {{3}}> {{ {} }}", nodes);
    const Feeds feeds = {{"x", random_floats({1, 2, 2})}};
    EXPECT_PRED_FORMAT2(IsSubstring, expected, error_of([&] { run(text, feeds); }));
  }
}

}  // namespace
}  // namespace nnc::test
