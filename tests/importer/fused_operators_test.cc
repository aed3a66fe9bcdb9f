// What ONNX Runtime's optimizer writes in place of short chains of operators.
#include <gmock/gmock.h>

#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

// A fused node, and the standard nodes that it stands for. Both take x [B, T, 4].
struct Fusion {
  const char *fused, *plain;
};

constexpr Fusion kFusions[] = {
    {"y = com.microsoft.Gelu(x)", "y = Gelu(x)"},
    {"y = com.microsoft.BiasGelu(x, a)", "p = Add(x, a) y = Gelu(p)"},
    {"y = com.microsoft.FastGelu(x, a)", R"(p = Add(x, a) y = Gelu<approximate = "tanh">(p))"},
    {"y = com.microsoft.QuickGelu<alpha = 1.0>(x)", "p = Sigmoid(x) y = Mul(x, p)"},
    {"y = com.microsoft.FusedMatMul<transB = 1, alpha = 2.0>(x, x)",
     "t = Transpose<perm = [0, 2, 1]>(x) p = MatMul(x, t) y = Add(p, p)"},
    {"y = com.microsoft.FusedMatMul<transBatchA = 1, transA = 1, transBatchB = 1>(x, x)",
     "l = Transpose<perm = [1, 2, 0]>(x) r = Transpose<perm = [1, 0, 2]>(x) y = MatMul(l, r)"},
    {R"(f = Flatten<axis = 2>(x)
        y = com.microsoft.FusedGemm<transB = 1, activation = "Elu", activation_alpha = 0.5>(f, f))",
     "f = Flatten<axis = 2>(x) p = Gemm<transB = 1>(f, f) y = Elu<alpha = 0.5>(p)"},
    {R"(y = com.microsoft.FusedConv<activation = "HardSigmoid", activation_params = [0.3, 0.1]>(
            x, x))",
     "p = Conv(x, x) y = HardSigmoid<alpha = 0.3, beta = 0.1>(p)"},
    {R"(y = com.microsoft.FusedConv<activation = "HardSwish">(x, x))",
     "p = Conv(x, x) y = HardSwish(p)"},
    {R"(f = Flatten<axis = 2>(x)
        y = com.microsoft.FusedGemm<transB = 1, activation = "Celu", activation_alpha = 0.5>(f, f))",
     "f = Flatten<axis = 2>(x) p = Gemm<transB = 1>(f, f) y = Celu<alpha = 0.5>(p)"},
    {"y = com.microsoft.SkipLayerNormalization<epsilon = 0.5>(x, x, a, b, a)",
     "p = Sum(x, x, a) y = LayerNormalization<epsilon = 0.5>(p, a, b)"},
    {R"(n, "", "", y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, a, b))",
     "y = Sum(x, x, b)"},
};

Data result_of(const std::string& nodes, const std::string& type) {
  const std::string text = fmt::format(R"(g (float[B, T, 4] in) => (out)
      <float[4] a32 = {{0.5, -1, 2, 0.25}}, float[4] b32 = {{1, 0, -0.5, 3}}> {{
    x = Cast<to = {0}>(in) a = Cast<to = {0}>(a32) b = Cast<to = {0}>(b32)
    {1}
    out = Cast<to = 1>(y) }})",
                                       type, nodes);
  const Options symbolic{.dims = {{"B", {1, 4}}, {"T", {1, 4}}}};
  return run(text, {{"in", random_floats({2, 3, 4})}}, symbolic)[0];
}

TEST(FusedOperators, MeanWhatTheyReplace) {
  const std::string float32 = "1", float16 = "10";
  for (const auto& [fused, plain] : kFusions) {
    const Data expected = result_of(plain, float32);
    EXPECT_TRUE(matches(result_of(fused, float32), expected)) << fused;
    EXPECT_TRUE(matches(result_of(fused, float16), expected, 2e-3)) << fused;
  }
}

TEST(FusedOperators, AnUnknownActivationIsRefusedByName) {
  const auto run_it = [] {
    result_of(R"(y = com.microsoft.FusedConv<activation = "Sparkle">(x, x))", "1");
  };
  EXPECT_THAT(error_of(run_it), HasSubstr("'Sparkle' is unknown"));
}

TEST(FusedOperators, ASimplifiedNormalizationGivesItsInverseRoot) {
  const std::vector<Data> results = run(R"(g (float[1, 2] x) => (y, r) <float[2] s = {1, 10}> {
    y, r = SimplifiedLayerNormalization<epsilon = 0.0>(x, s) })",
                                        {{"x", floats({1, 2}, {1, 7})}});
  EXPECT_TRUE(matches(results[0], floats({1, 2}, {0.2, 14})));
  EXPECT_TRUE(matches(results[1], floats({1, 1}, {0.2})));
}

TEST(FusedOperators, AnEmbeddingSumsItsRowsAndCountsItsMask) {
  const std::string text = R"(g (int32[1, 2] ids) => (y, length, sum)
      <float[2, 2] words = {1, 2, 30, 10}, float[2, 2] places = {0, 100, 200, 0},
       float[2] gamma = {1, 2}, float[2] beta = {0, 5}, int32[1, 2] mask = {1, 0}> {
    y, length, sum = com.microsoft.EmbedLayerNormalization(ids, "", words, places, "", gamma, beta,
                                                           mask) })";
  const auto with_ids = [&](const Extents& ids) {
    return run(text, {{"ids", Tensor::from_integers(DType::int32, {1, 2}, ids)}});
  };
  const std::vector<Data> results = with_ids({1, 0});
  EXPECT_TRUE(matches(results[0], floats({1, 2, 2}, {-1, 7, 1, 3})));
  EXPECT_TRUE(matches(results[1], Tensor::from_integers(DType::int32, {1}, Extents{1})));
  EXPECT_TRUE(matches(results[2], floats({1, 2, 2}, {30, 110, 201, 2})));
  EXPECT_THAT(error_of([&] { with_ids({-1, 0}); }), HasSubstr("an id is negative"));
}

}  // namespace
}  // namespace nnc::test
