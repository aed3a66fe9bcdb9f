// Where the specification's text and the exporters disagree. The values are ONNX Runtime's.
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::IsSubstring;

// y, from x = [[[1, 2, 3, 4, 5]]] and these constants.
Data from_five(const std::string& constants, const std::string& nodes) {
  const std::string text =
      fmt::format("g (float[1, 1, 5] x) => (y) <{}> {{ {} }}", constants, nodes);
  return run(text, {{"x", floats({1, 1, 5}, {1, 2, 3, 4, 5})}})[0];
}

Tensor row(const std::vector<double>& values) { return floats({1, 1, std::ssize(values)}, values); }

TEST(Exporters, CornersAlignToTheRoundedLength) {
  const std::string resize = R"(y = Resize<mode = "linear",
      coordinate_transformation_mode = "align_corners">(x, "", scales))";
  EXPECT_TRUE(matches(from_five("float[3] scales = {1, 1, 0.7}", resize), row({1, 3, 5})));
  EXPECT_TRUE(
      matches(from_five("float[3] scales = {1, 1, 1.3}", resize), row({1, 1.8, 2.6, 3.4, 4.2, 5})));
}

TEST(Exporters, AResizeThatKeepsTheShapeCopies) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const std::string resize = fmt::format(R"(y = Resize<mode = "{}">(x, "", scales))", mode);
    EXPECT_TRUE(matches(from_five("float[3] scales = {1, 1, 1.19}", resize), row({1, 2, 3, 4, 5})))
        << mode;
  }
}

TEST(Exporters, AnAxisThatKeepsItsLengthIsResampledIfAnotherChanges) {
  EXPECT_TRUE(matches(from_five("float[3] scales = {1, 2, 1.19}", R"(y = Resize(x, "", scales))"),
                      floats({1, 2, 5}, {1, 2, 3, 3, 4, 1, 2, 3, 3, 4})));
}

TEST(Exporters, AntialiasingLeavesSuchAnAxisAlone) {
  const std::string resize = R"(y = Resize<mode = "linear", antialias = 1>(x, "", scales))";
  EXPECT_TRUE(matches(from_five("float[3] scales = {1, 2, 1.19}", resize),
                      floats({1, 2, 5}, {1, 2, 3, 4, 5, 1, 2, 3, 4, 5})));
}

TEST(Exporters, UnpoolingUndoesAPoolOfAnOddSize) {
  const std::string text = R"(g () => (y) <float[1, 2, 3] x = {1, 2, 9, 4, 3, 9}> {
    p, i = MaxPool<kernel_shape = [2], strides = [2]>(x)
    s = Shape(x)
    y = MaxUnpool<kernel_shape = [2], strides = [2]>(p, i, s) })";
  EXPECT_TRUE(matches(run(text)[0], floats({1, 2, 3}, {0, 2, 0, 4, 0, 0})));
}

TEST(Exporters, ABackwardSliceToTheLargestIntegerReachesTheFront) {
  const auto down_to = [](const char* type, std::int64_t end) {
    return from_five(
        fmt::format("{0}[1] from = {{-2}}, {0}[1] to = {{{1}}}, {0}[1] back = {{-1}}", type, end),
        "y = Slice(x, from, to, back, back)");
  };
  EXPECT_TRUE(matches(down_to("int64", INT64_MAX), row({4, 3, 2, 1})));
  EXPECT_TRUE(matches(down_to("int64", INT32_MAX), row({4, 3, 2, 1})));
  EXPECT_TRUE(matches(down_to("int32", INT32_MAX), row({4, 3, 2, 1})));
  EXPECT_TRUE(matches(down_to("int64", INT64_MAX - 1), row({})));
}

TEST(Exporters, PadsMayStandBesideAutoPad) {
  const auto padded = [](const char* op, const char* pads, const char* inputs) {
    return from_five(
        "float[1, 1, 3] w = {1, 10, 100}",
        fmt::format(
            R"(y = {}<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER", pads = [{}]>({}))",
            op, pads, inputs));
  };
  EXPECT_TRUE(matches(padded("MaxPool", "1, 1", "x"), row({2, 4, 5})));
  EXPECT_TRUE(matches(padded("MaxPool", "2, 0", "x"), row({2, 4, 5})));
  EXPECT_TRUE(matches(padded("Conv", "1, 1", "x, w"), row({210, 432, 54})));
  EXPECT_TRUE(
      matches(padded("ConvTranspose", "0, 1", "x, w"), padded("ConvTranspose", "0, 0", "x, w")));
  EXPECT_PRED_FORMAT2(IsSubstring, "pads are [2, 0], but auto_pad gives [1, 1]",
                      error_of([&] { padded("Conv", "2, 0", "x, w"); }));
}

TEST(Exporters, APadMayCropPastItsAxis) {
  const auto padded = [](int begin, int end) {
    return from_five(
        fmt::format("int64[6] pads = {{0, 0, {}, 0, 0, {}}}, float v = {{7}}", begin, end),
        "y = Pad(x, pads, v)");
  };
  EXPECT_TRUE(matches(padded(-6, 3), row({7, 7})));
  EXPECT_TRUE(matches(padded(4, -8), row({7})));
  EXPECT_TRUE(matches(padded(-4, 1), row({5, 7})));
  EXPECT_THROW(padded(-7, 1), Error);
}

TEST(Exporters, AZeroThatArrivesAtRunTimeCopiesADimension) {
  const auto model = parse_model(R"(g (float[3, 4] x, int64[2] keep) => (y) <int64[1] rest = {-1}> {
    kept = NonZero(keep)
    count = Shape<start = 1>(kept)
    shape = Concat<axis = 0>(count, rest)
    y = Reshape(x, shape) })");
  const auto shape_for = [&](const Extents& keep) {
    return run(model, {{"x", random_floats({3, 4})}, {"keep", int64s({2}, keep)}})[0]
        .tensor()
        .extents();
  };
  EXPECT_EQ(shape_for({0, 0}), (Extents{3, 4}));
  EXPECT_EQ(shape_for({0, 1}), (Extents{1, 12}));
  EXPECT_EQ(shape_for({1, 1}), (Extents{2, 6}));
}

}  // namespace
}  // namespace nnc::test
