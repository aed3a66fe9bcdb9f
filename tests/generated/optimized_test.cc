// Generated code, optimized as its users build it: right answers, within the stack that it states.
#include <gtest/gtest.h>

#include "tests/generated/build.h"
#include "tests/generated/integer_model.h"
#include "tests/generated/narrow_model.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

TEST(Optimized, PassesTheOnnxSuite) {
  expect_cases_to_pass({"g++"}, onnx_suite_dir(), kOnnxTolerance);
}

TEST(Optimized, PassesTheRecurrentCasesUnderClang) {
  if (!shared_dir()) GTEST_SKIP() << "needs ../shared";
  expect_cases_to_pass({"clang++"}, *shared_dir() + "/recurrent");
}

TEST(Optimized, PassesTheSampleModels) {
  if (!shared_dir()) GTEST_SKIP() << "needs ../shared";
  expect_cases_to_pass({"g++"}, *shared_dir() + "/models");
}

TEST(Optimized, IntegerProductsAreTheSameOnEveryInstructionSet) {
  for (const std::string& isa : available_isas()) {
    expect_the_interpreters_results({"g++", isa}, integer_model(), integer_feeds(), {0, 0});
  }
}

TEST(Optimized, NarrowWeightsAreReadAsTheInterpreterReadsThem) {
  expect_the_interpreters_results({"clang++"}, narrow_model(), narrow_feeds(), kNarrowTolerance,
                                  narrow_options(DType::int8));
}

// The kernels with buffers on the stack or with recursion, on their deepest paths.
TEST(Optimized, TheDeepestKernelsKeepWithinTheStatedStack) {
  const std::string model = R"(
    deep (float[7, 70] x, float[1, 280, 70] w, float[4, 64] rows)
        => (float[] product, float[] custom, int32[] bytes, float[] staged, float[] sums,
            float[] noise, float[] distinct)
        <int64[1] first = {0}, int64[3] long = {65536, 4, 64}, int64[2] axes = {0, 1},
         float scale = {0.01}> {
      matrix = Squeeze(w, first)
      linear = Gemm<transB = 1>(x, matrix)
      product = Sin(linear)
      steps = Unsqueeze(x, first)
      custom = LSTM<hidden_size = 70, clip = 2.0>(steps, w, w)
      quantized = QuantizeLinear(x, scale)
      across = Transpose(quantized)
      bytes = MatMulInteger(quantized, across)
      magnitude = Abs(x)
      turned = Transpose(magnitude)
      staged = Pow(turned, scale)
      many = Expand(rows, long)
      sums = ReduceSum(many, axes)
      noise = RandomUniformLike(x)
      distinct = Unique(x)
    })";
  const Feeds feeds{{"x", random_floats({7, 70})},
                    {"w", random_floats({1, 280, 70}, 1)},
                    {"rows", random_floats({4, 64}, 2)}};
  for (const char* compiler : {"g++ -Ofast", "g++ -Os", "clang++ -O2"}) {
    expect_the_interpreters_results({compiler}, model, feeds);
  }
}

}  // namespace
}  // namespace nnc::test
