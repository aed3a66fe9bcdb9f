// Transforms, selections, random numbers and trees, in the corners that ONNX's suite leaves out.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <set>

#include "tests/support/models.h"

namespace nnc::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

const Options kBoundedLength{.dims = {{"T", {1, 300}}}};

std::vector<double> values_of(const Data& data) { return data.tensor().to_doubles(); }

bool mentions(const std::string& message, std::string_view words) {
  return message.find(words) != std::string::npos;
}

// ---- Fourier transforms

// By the definition, for a signal [1, n, 1 or 2].
Tensor plain_transform(const Tensor& signal) {
  const std::int64_t n = signal.extents()[1];
  const bool is_complex = signal.extents()[2] == 2;
  const std::vector<double> x = signal.to_doubles();
  std::vector<double> bins;
  for (std::int64_t k = 0; k < n; ++k) {
    std::complex<double> sum;
    for (std::int64_t t = 0; t < n; ++t) {
      const auto sample = is_complex ? std::complex(x[2 * t], x[2 * t + 1]) : x[t];
      sum += sample * std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k * t) / n);
    }
    bins.insert(bins.end(), {sum.real(), sum.imag()});
  }
  return floats({1, n, 2}, bins);
}

TEST(Fourier, MatchesTheDefinitionAtEveryKindOfLength) {
  const auto model = parse_model("g (float[1, T, P] x) => (float y) { y = DFT(x) }");
  for (const std::int64_t length : {1, 2, 3, 4, 6, 8, 15, 49, 61, 67, 128, 134, 200, 257}) {
    for (const std::int64_t parts : {1, 2}) {
      const Tensor x = random_floats({1, length, parts});
      EXPECT_TRUE(matches(run(model, {{"x", x}})[0], plain_transform(x))) << length;
      EXPECT_TRUE(matches(run(model, {{"x", x}}, kBoundedLength)[0], plain_transform(x))) << length;
    }
  }
}

TEST(Fourier, AShorterLengthCutsTheSignal) {
  const auto y = run("g (float[1, 5, 1] x) => (float y) <int64 n = {3}> { y = DFT(x, n) }",
                     {{"x", floats({1, 5, 1}, {1, 2, 3, 4, 5})}});
  EXPECT_TRUE(matches(y[0], plain_transform(floats({1, 3, 1}, {1, 2, 3}))));
}

TEST(Fourier, OneSideIsEnoughToGetARealSignalBack) {
  const auto model = parse_model(R"(g (float[2, T, 1] x) => (float y) {
    n = Shape<start = 1, end = 2>(x)
    length = Squeeze(n)
    half = DFT<onesided = 1>(x)
    y = DFT<onesided = 1, inverse = 1>(half, length)
  })");
  for (const std::int64_t length : {1, 2, 7, 10, 71}) {
    const Tensor x = random_floats({2, length, 1});
    EXPECT_TRUE(matches(run(model, {{"x", x}})[0], x)) << length;
  }
}

TEST(Fourier, ShortTimeTransformFramesASignalOfAnyLength) {
  const char* text = R"(g (float[1, T] x) => (float y)
    <int64 step = {2}, float[2] window = {1, 10}> { y = STFT(x, step, window) })";
  EXPECT_TRUE(matches(run(text, {{"x", floats({1, 5}, {1, 2, 3, 4, 5})}}, kBoundedLength)[0],
                      floats({1, 2, 2, 2}, {21, 0, -19, 0, 43, 0, -37, 0})));
  EXPECT_TRUE(mentions(error_of([&] { run(text, {{"x", floats({1, 1}, {1})}}); }), "length"));
}

// ---- Accumulation

TEST(CumSum, TakesEmptyAxesAndWrapsIntegers) {
  const char* text = R"(g (int64[T] x) => (int64 y)
    <int64 axis = {0}> { y = CumSum<exclusive = 1, reverse = 1>(x, axis) })";
  EXPECT_TRUE(matches(run(text, {{"x", int64s({0}, {})}})[0], int64s({0}, {})));
  EXPECT_EQ(run(text, {{"x", int64s({3}, {5, INT64_MAX, 1})}})[0].tensor().to_integers(),
            (Extents{INT64_MIN, 1, 0}));
}

TEST(Det, PivotsAndFindsSingularMatrices) {
  const auto model = parse_model("g (float[N, M, M] x) => (float y) { y = Det(x) }");
  const Tensor x = floats({2, 3, 3}, {0, 2, 0, 0, 0, 3, -1, 0, 0, 0, 1, 2, 0, 3, 4, 0, 5, 7});
  EXPECT_TRUE(matches(run(model, {{"x", x}})[0], floats({2}, {-6, 0})));
  EXPECT_TRUE(matches(run(model, {{"x", x}}, {.dims = {{"M", {1, 5}}}})[0], floats({2}, {-6, 0})));
  EXPECT_TRUE(matches(run(model, {{"x", floats({1, 0, 0}, {})}})[0], floats({1}, {1})));
}

Data einsum(const std::string& equation, const Tensor& a, const Tensor& b) {
  const std::string node = "y = Einsum<equation = \"" + equation + "\">(a, b)";
  return run("g (float[] a, float[] b) => (float y) {" + node + "}", {{"a", a}, {"b", b}})[0];
}

TEST(Einsum, BroadcastsSumsOverNothingAndNamesABadEquation) {
  const Tensor square = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(matches(einsum("...i,...i", square, floats({1}, {10})), floats({2}, {30, 70})));
  EXPECT_TRUE(matches(einsum("ii,", square, floats({}, {2})), floats({}, {10})));
  EXPECT_TRUE(matches(einsum("ij,j", floats({2, 0}, {}), floats({0}, {})), floats({2}, {0, 0})));
  EXPECT_TRUE(mentions(error_of([&] { einsum("ij,jk->z", square, square); }), "subscript z"));
  EXPECT_TRUE(mentions(error_of([&] { einsum("i1,jk", square, square); }), "'1'"));
  EXPECT_TRUE(mentions(error_of([&] { einsum("ijk,jk", square, square); }), "3 subscripts"));
}

// ---- Selections

TEST(NonZero, FindsNothingAndCountsNanButNotNegativeZero) {
  const auto model = parse_model("g (float[2, T] x) => (int64 y) { y = NonZero(x) }");
  const auto positions = [&](const Tensor& x) { return run(model, {{"x", x}}, kBoundedLength); };
  EXPECT_TRUE(matches(positions(floats({2, 1}, {0, 0}))[0], int64s({2, 0}, {})));
  EXPECT_TRUE(
      matches(positions(floats({2, 2}, {-0.0, kNan, 3, 0}))[0], int64s({2, 2}, {0, 1, 1, 0})));
  EXPECT_TRUE(matches(run(model, {{"x", floats({2, 0}, {})}})[0], int64s({2, 0}, {})));
}

TEST(NonZero, StopsAtTheUsersBound) {
  const char* text = "g (float[3] x) => (int64 y) { y = NonZero(x) }";
  const Options two{.dims = {{"NonZero", {0, 2}}}};
  EXPECT_TRUE(matches(run(text, {{"x", floats({3}, {1, 0, 1})}}, two)[0], int64s({1, 2}, {0, 2})));
  EXPECT_TRUE(mentions(error_of([&] { run(text, {{"x", floats({3}, {1, 1, 1})}}, two); }), "0..2"));
}

TEST(Unique, PutsAllNansInOneGroup) {
  const char* text = R"(g (float[T] x) => (int64 first, int64 inverse, int64 counts) {
    y, first, inverse, counts = Unique(x)
  })";
  const auto out = run(text, {{"x", floats({5}, {kNan, 2, kNan, -1, 2})}}, kBoundedLength);
  EXPECT_TRUE(matches(out[0], int64s({3}, {3, 1, 0})));
  EXPECT_TRUE(matches(out[1], int64s({5}, {2, 1, 2, 0, 1})));
  EXPECT_TRUE(matches(out[2], int64s({3}, {1, 2, 2})));
  EXPECT_TRUE(matches(run(text, {{"x", floats({0}, {})}})[2], int64s({0}, {})));
}

TEST(NonMaxSuppression, SkipsNanScoresAndTakesNoBoxes) {
  const char* text = R"(g (float[1, T, 4] boxes, float[1, 1, T] scores) => (int64 y)
    <int64[1] most = {9}> { y = NonMaxSuppression(boxes, scores, most) })";
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 1, 1, 0, 0, 2, 2, 5, 5, 6, 6});
  EXPECT_TRUE(matches(run(text, {{"boxes", boxes}, {"scores", floats({1, 1, 3}, {1, 2, kNan})}})[0],
                      int64s({1, 3}, {0, 0, 1})));
  const Feeds none = {{"boxes", floats({1, 0, 4}, {})}, {"scores", floats({1, 1, 0}, {})}};
  EXPECT_TRUE(matches(run(text, none)[0], int64s({0, 3}, {})));
}

// ---- Positions that are data

TEST(GridSample, ReadsNothingOutsideTheImageOnAWildGrid) {
  const Feeds feeds = {{"x", floats({1, 1, 1}, {7})},
                       {"grid", floats({1, 4, 1}, {0, 1e30, -INFINITY, kNan})}};
  const auto sampled = [&](const std::string& padding) {
    return run(
        "g (float[1, 1, 1] x, float[1, 4, 1] grid) => (float y) { y = GridSample<mode = "
        "\"nearest\", align_corners = 0, padding_mode = \"" +
            padding + "\">(x, grid) }",
        feeds)[0];
  };
  EXPECT_TRUE(matches(sampled("zeros"), floats({1, 1, 4}, {7, 0, 0, 0})));
  EXPECT_TRUE(matches(sampled("border"), floats({1, 1, 4}, {7, 7, 7, 7})));
  EXPECT_TRUE(matches(sampled("reflection"), floats({1, 1, 4}, {7, 7, 7, 7})));
}

TEST(RoiAlign, RefusesAMissingImageAndAnEndlessRegion) {
  const auto model = parse_model(R"(g (float[1, 1, 2, 2] x, float[1, 4] rois, int64[1] images)
    => (float y) { y = RoiAlign(x, rois, images) })");
  const auto pooled = [&](double size, std::int64_t image) {
    return run(model, {{"x", floats({1, 1, 2, 2}, {1, 2, 3, 6})},
                       {"rois", floats({1, 4}, {0, 0, size, size})},
                       {"images", int64s({1}, {image})}})[0];
  };
  EXPECT_TRUE(matches(pooled(2, 0), floats({1, 1, 1, 1}, {3})));
  EXPECT_TRUE(mentions(error_of([&] { pooled(2, 1); }), "batch index"));
  EXPECT_TRUE(mentions(error_of([&] { pooled(1e30, 0); }), "too large"));
}

// ---- Found by the differential test

TEST(Lrn, TakesAnEmptyImage) {
  const Tensor x = floats({1, 3, 2, 0}, {});
  EXPECT_TRUE(
      matches(run("g (float[] x) => (float y) { y = LRN<size = 3>(x) }", {{"x", x}})[0], x));
}

// ---- Random numbers

std::vector<double> drawn(const std::string& nodes, const Options& options = {}) {
  return values_of(run("g () => (float y) {" + nodes + "}", {}, options)[0]);
}

double mean_of(const std::vector<double>& values, int power = 1) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(Random, FollowsItsDistribution) {
  const auto uniform = drawn("y = RandomUniform<shape = [20000], low = 1.0, high = 3.0>()");
  EXPECT_NEAR(mean_of(uniform), 2, 0.02);
  EXPECT_GE(std::ranges::min(uniform), 1);
  EXPECT_LT(std::ranges::max(drawn("y = RandomUniform<shape = [20000], dtype = 16>()")), 1);

  const auto normal = drawn("y = RandomNormal<shape = [20000], mean = 1.0, scale = 2.0>()");
  EXPECT_NEAR(mean_of(normal), 1, 0.05);
  EXPECT_NEAR(mean_of(normal, 2), 5, 0.2);

  EXPECT_NEAR(mean_of(drawn(R"(shape = Constant<value_ints = [20000]>()
    p = ConstantOfShape<value = float[1] {0.2}>(shape)
    y = Bernoulli(p))")),
              0.2, 0.01);

  const auto classes = drawn(R"(p = Constant<value = float[1, 4] {1, 0, 3, 0}>()
    logits = Log(p)
    y = Multinomial<sample_size = 20000>(logits))");
  EXPECT_EQ(std::set(classes.begin(), classes.end()), (std::set<double>{0, 2}));
  EXPECT_NEAR(mean_of(classes), 1.5, 0.03);
}

TEST(Random, TakesItsOwnSeedBeforeTheUsers) {
  const std::string unseeded = "y = RandomUniform<shape = [4]>()";
  const std::string seeded = "y = RandomUniform<shape = [4], seed = 5.0>()";
  EXPECT_NE(drawn(unseeded), drawn(unseeded, {.seed = 5}));
  EXPECT_EQ(drawn(seeded), drawn(unseeded, {.seed = 5}));
  EXPECT_EQ(drawn(seeded), drawn(seeded, {.optimize = false, .seed = 9}));
}

TEST(Random, DiffersBetweenEqualNodesAndBetweenIterations) {
  const auto numbers = drawn(R"(trips = Constant<value_int = 50>()
    y = Loop(trips, "") <body = step (int64 i, bool go) => (bool go_on, double pair) {
      go_on = Identity(go)
      a = RandomUniform<shape = [1], dtype = 11>()
      b = RandomUniform<shape = [1], dtype = 11>()
      pair = Concat<axis = 0>(a, b)
    }>)");
  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 100U);
}

// ---- Classical machine learning

// One split of feature 0 at 1, with a weight of -2 up to there and 3 beyond.
std::string stump(const std::string& true_ids, const std::string& labels) {
  return R"(g (float[N, 1] x) => (int64 label, float scores) {
    label, scores = ai.onnx.ml.TreeEnsembleClassifier<
      nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
      nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [1.0, 0.0, 0.0],
      nodes_missing_value_tracks_true = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
      class_treeids = [0, 0], class_nodeids = [1, 2], class_ids = [0, 0],
      class_weights = [-2.0, 3.0], nodes_truenodeids = )" +
         true_ids + ", " + labels + ">(x) }";
}

TEST(Trees, TwoClassesShareOneScoreAndMissingValuesFollowTheirRule) {
  const auto out = run(stump("[1, 0, 0]", "classlabels_int64s = [7, 9]"),
                       {{"x", floats({3, 1}, {1, 1.5, kNan})}});
  EXPECT_TRUE(matches(out[0], int64s({3}, {7, 9, 7})));
  EXPECT_TRUE(matches(out[1], floats({3, 2}, {2, -2, -3, 3, 2, -2})));
}

TEST(Trees, RefuseCyclesAndMissingNodes) {
  const auto error = [](const std::string& true_ids, const std::string& labels) {
    return error_of([&] { run(stump(true_ids, labels), {{"x", floats({1, 1}, {0})}}); });
  };
  EXPECT_TRUE(mentions(error("[0, 0, 0]", "classlabels_int64s = [7, 9]"), "cycle"));
  EXPECT_TRUE(mentions(error("[5, 0, 0]", "classlabels_int64s = [7, 9]"), "no node 5"));
}

TEST(Trees, MayNameTheirClasses) {
  const Feeds x = {{"x", floats({1, 1}, {0})}};
  const auto number = run(stump("[1, 0, 0]", "classlabels_int64s = [0, 1]"), x)[0].tensor();
  const auto name = run(stump("[1, 0, 0]", R"(classlabels_strings = ["0", "1"])"), x)[0].tensor();
  EXPECT_EQ(name.string_at(0), std::to_string(number.to_integers()[0]));
}

TEST(Features, AreImputedAndEncoded) {
  const char* text = R"(g (float[3] x) => (float filled, int64 codes, float one_hot) {
    filled = ai.onnx.ml.Imputer<imputed_value_floats = [5.0], replaced_value_float = 2.0>(x)
    codes = ai.onnx.ml.LabelEncoder<keys_floats = [5.0, 1.0, 5.0], values_int64s = [0, 1, 2]>(filled)
    one_hot = ai.onnx.ml.OneHotEncoder<cats_int64s = [2, 1]>(codes)
  })";
  const auto out = run(text, {{"x", floats({3}, {1, 2, 3})}});
  EXPECT_TRUE(matches(out[0], floats({3}, {1, 5, 3})));
  EXPECT_TRUE(matches(out[1], int64s({3}, {1, 2, -1})));
  EXPECT_TRUE(matches(out[2], floats({3, 2}, {0, 1, 1, 0, 0, 0})));
}

}  // namespace
}  // namespace nnc::test
