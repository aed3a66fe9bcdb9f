// Optimization changes how values are rounded and nothing more, and an operator rounds once.
#include <cmath>
#include <random>

#include "core/ir/ops.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using Doubles = std::vector<double>;

// `nodes` make y from m, which is x [1, 2] times the matrix `weights`.
Doubles after_product(const std::string& weights, const std::string& constants,
                      const std::string& nodes, const Doubles& x, const Options& options = {}) {
  const std::string text =
      fmt::format("g (float[1,2] x) => (y) <float[2,2] w = {{{}}}, {}> {{ m = MatMul(x, w) {} }}",
                  weights, constants, nodes);
  return run(text, {{"x", floats({1, 2}, x)}}, options)[0].tensor().to_doubles();
}

void expect_close(const Doubles& actual, const Doubles& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_NEAR(actual[i], expected[i], 1e-5 * std::abs(expected[i])) << "element " << i;
  }
}

TEST(Rounding, AFactorDoesNotUnderflowWeights) {
  expect_close(
      after_product("1e-25, 0, 0, 1e-25", "float c = {1e-25}", "y = Mul(m, c)", {3e30, -1e30}),
      {3e-20, -1e-20});
  // Nor one weight beside larger ones.
  expect_close(after_product("1, 1, 1e-36, 1", "float c = {1e-10}", "y = Mul(m, c)", {0, 1e30}),
               {1e-16, 1e20});
}

TEST(Rounding, AFactorDoesNotOverflowWeightsOrProducts) {
  expect_close(after_product("1e36, 0, 0, 1", "float c = {1e5}", "y = Mul(m, c)", {1e-30, 2}),
               {1e11, 2e5});
  expect_close(after_product("1, 1, -1, -1", "float c = {1e10}", "y = Mul(m, c)", {1e30, 1e30}),
               {0, 0});
}

TEST(Rounding, AddingAndSubtractingAConstantRounds) {
  const std::string identity = "1, 0, 0, 1";
  const std::string magic = "float c = {12582912}, float b = {0.4}, float h = {0.5}";
  EXPECT_EQ(after_product(identity, magic, "p = Add(m, c) y = Sub(p, c)", {3.4, -5.6}),
            (Doubles{3, -6}));
  EXPECT_EQ(after_product(identity, magic, "q = Add(m, b) p = Add(q, c) y = Sub(p, c)", {3.4, 0}),
            (Doubles{4, 0}));
  EXPECT_EQ(after_product(identity, magic, "q = Mul(m, h) p = Add(c, q) y = Sub(p, c)", {3.4, 0.9}),
            (Doubles{2, 0}));
  // A constant need only be large beside the data.
  EXPECT_EQ(after_product(identity, "float c = {1.5}", "p = Add(m, c) y = Sub(p, c)", {1e-7, 1e-9}),
            (Doubles{0x1p-23, 0}));
}

TEST(Rounding, ASumOfWholeNumbersStaysExact) {
  // Sums of 3 and -3, of which a third is whole.
  EXPECT_EQ(after_product("10, -10, -7, 7", "float c = {0.33333334}", "t = Mul(m, c) y = Floor(t)",
                          {1, 1}),
            (Doubles{1, -1}));
}

TEST(Rounding, ACastDownAndUpRounds) {
  EXPECT_EQ(after_product("1, 0, 0, 1", "float c = {2048}",
                          "h = Cast<to = 10>(m) f = Cast<to = 1>(h) y = Sub(f, c)", {2049, 2051}),
            (Doubles{0, 4}));
}

TEST(Rounding, AnEpsilonCountsWhereTheOtherTermsCancel) {
  expect_close(
      after_product("-1, 0, 0, -1", "float e = {1e-12}", "d = Add(m, x) y = Add(d, e)", {3, 4}),
      {1e-12, 1e-12});
}

TEST(Rounding, AHugeFactorSeesSubnormalNumbers) {
  expect_close(
      after_product("1e-20, 0, 0, 1e-20", "float c = {1e38}", "y = Mul(m, c)", {1e-19, 1e-18}),
      {0.1, 1});
}

TEST(Rounding, ChainsOfConstantsOfAnySizeAgreeWithTheUnoptimizedModel) {
  std::mt19937 random(1);
  const auto any_size = [&](int most) {
    return std::pow(10, static_cast<int>(random() % (2 * most + 1)) - most) * (1 + random() % 9);
  };
  for (int trial = 0; trial < 100; ++trial) {
    const double w = any_size(25), x = any_size(8) / w;
    const std::string weights = fmt::format("{0:e}, 0, 0, {0:e}", w);
    const std::string constants =
        fmt::format("float a = {{{:e}}}, float b = {{{:e}}}", any_size(25), any_size(25));
    const std::string nodes = "p = Mul(m, a) y = Add(p, b)";
    SCOPED_TRACE(weights + " " + constants);
    expect_close(after_product(weights, constants, nodes, {x, 3 * x}),
                 after_product(weights, constants, nodes, {x, 3 * x}, {.optimize = false}));
  }
}

TEST(Rounding, OrdinaryConstantsStillMoveIntoTheLayer) {
  const auto model = parse_model(R"(g (float[1,2] x) => (y)
      <float[2,2] w = {0.1, 0.2, 0.3, 0.4}, float[2] a = {0, 300}, float[2] b = {20, 0.001}> {
    m = MatMul(x, w) p = Add(m, b) q = Mul(p, a) y = Sub(q, b)
  })");
  EXPECT_EQ(optimize(specialize(*model, {}), {}).nodes().size(), 1U);
}

Tensor halves(Extents extents, const Doubles& values) {
  return Tensor::from_doubles(DType::float16, std::move(extents), values);
}

TEST(Rounding, HalfPrecisionGemmRoundsOnce) {
  // The product, and beta times C, are both past the largest float16.
  const auto y = run(
      R"(g (float16[1,1] a, float16[1,1] b, float16[1] c) => (y) {
    y = Gemm<alpha = 0.5, beta = -4.0>(a, b, c)
  })",
      {{"a", halves({1, 1}, {512})}, {"b", halves({1, 1}, {512})}, {"c", halves({1}, {32752})}});
  EXPECT_TRUE(matches(y[0], halves({1, 1}, {64}), 0));
}

TEST(Rounding, RegionsArePooledInHalfPrecision) {
  const auto y = run(
      R"(g (float16[1,1,2,2] x, float16[1,4] box, float16[1,5] placed) => (mean, most)
    <int64[1] image = {0}> {
    mean = RoiAlign(x, box, image)
    most = MaxRoiPool<pooled_shape = [1, 1]>(x, placed)
  })",
      {{"x", halves({1, 1, 2, 2}, {1, 2, 3, 4})},
       {"box", halves({1, 4}, {0, 0, 2, 2})},
       {"placed", halves({1, 5}, {0, 0, 0, 1, 1})}});
  EXPECT_TRUE(matches(y[0], halves({1, 1, 1, 1}, {2.5}), 0));
  EXPECT_TRUE(matches(y[1], halves({1, 1, 1, 1}, {4}), 0));
}

TEST(Rounding, IntegerGemmTruncatesOnce) {
  const auto y = run("g (int64[1,1] a) => (y) { y = Gemm<alpha = 0.5, beta = 0.5>(a, a, a) }",
                     {{"a", int64s({1, 1}, {3})}});
  EXPECT_TRUE(matches(y[0], int64s({1, 1}, {6}), 0));
}

TEST(Rounding, AStandardFunctionRoundsOnce) {
  // The square of 300 is past the largest float16.
  const auto y = run(with_opset(23, "g (float16[1,1,2,1] x) => (y) { y = Attention(x, x, x) }"),
                     {{"x", halves({1, 1, 2, 1}, {300, 1})}});
  EXPECT_TRUE(matches(y[0], halves({1, 1, 2, 1}, {300, 300}), 0));
}

TEST(Rounding, AnExponentKeepsItsParity) {
  const std::int64_t odd = (std::int64_t{1} << 60) + 1;
  const Tensor exponents = int64s({4}, {16777217, odd, -odd, odd + 1});
  for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
    const char* name = dtype == DType::float16   ? "float16"
                       : dtype == DType::float32 ? "float"
                                                 : "double";
    const auto y = run(fmt::format("g ({}[] x, int64[4] e) => (y) {{ y = Pow(x, e) }}", name),
                       {{"x", Tensor::scalar(dtype, -1)}, {"e", exponents}});
    EXPECT_EQ(y[0].tensor().to_doubles(), (Doubles{-1, -1, -1, 1})) << name;
  }
  const auto y = run("g (float x, double e) => (y) { y = Pow(x, e) }",
                     {{"x", floats({}, {-1})}, {"e", Tensor::scalar(DType::float64, 16777217)}});
  EXPECT_EQ(y[0].tensor().to_doubles(), Doubles{-1});
}

}  // namespace
}  // namespace nnc::test
