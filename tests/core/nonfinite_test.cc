// --refuse-nonfinite in the interpreter.
#include <gtest/gtest.h>

#include <cmath>

#include "interpreter/runner.h"
#include "interpreter/streamer.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

std::shared_ptr<const Session> refusing(const std::string& text, Options options = {}) {
  options.refuse_nonfinite = true;
  return std::make_shared<const Session>(parse_model(text), options);
}

TEST(Nonfinite, ARefusedFrameNamesItsTensorAndLeavesNoTrace) {
  Runner runner(refusing(R"(
    energy (float[2] x, float[2] sum) => (float[2] y, float[2] next) {
      squares = Mul(x, x)
      next = Add(sum, squares)
      y = Reciprocal(x)
    })",
                         {.states = {{"sum", "next"}}, .contexts = {{"x", 1}}}));
  const auto step = [&](double x) { return runner.run({{"x", floats({1}, {x})}})[1]; };
  // The context starts as a zero, whose reciprocal is infinite.
  EXPECT_EQ(error_of([&] { step(1); }), "output 'y' holds a NaN or an infinity");
  runner.run({{"x", floats({1}, {2})}, {"x.context", floats({1}, {1})}});

  EXPECT_EQ(error_of([&] { step(NAN); }), "input 'x' holds a NaN or an infinity");
  EXPECT_EQ(error_of([&] { step(-INFINITY); }), "input 'x' holds a NaN or an infinity");
  EXPECT_EQ(error_of([&] { step(1e30); }), "the next state 'next' holds a NaN or an infinity");
  EXPECT_TRUE(matches(step(3), floats({2}, {1 + 2 * 2, 2 * 2 + 3 * 3})));
}

TEST(Nonfinite, EveryElementOfEveryFloatTypeIsLookedAt) {
  const std::pair<const char*, DType> types[] = {
      {"float", DType::float32}, {"double", DType::float64}, {"float16", DType::float16}};
  for (const auto& [name, dtype] : types) {
    Runner runner(refusing(fmt::format("g ({0}[35] x) => ({0}[] y) {{ y = Neg(x) }}", name)));
    const std::vector<double> good(35, 65504);
    runner.run({{"x", Tensor::from_doubles(dtype, {35}, good)}});
    for (std::size_t i = 0; i < good.size(); ++i) {
      std::vector<double> bad = good;
      bad[i] = i % 2 == 0 ? NAN : -INFINITY;
      EXPECT_THROW(runner.run({{"x", Tensor::from_doubles(dtype, {35}, bad)}}), RunFailure)
          << name << " " << i;
    }
  }
}

TEST(Nonfinite, WhatAStreamComputesOutsideItsSequenceDoesNotCount) {
  // Before the start and after the end, the pools see only -inf.
  const std::string text = R"(
    g (float[1, 1, T] x) => (float[] y) {
      a = MaxPool<kernel_shape = [5], pads = [2, 2]>(x)
      b = MaxPool<kernel_shape = [2], pads = [0, 1]>(a)
      c = MaxPool<kernel_shape = [2], pads = [0, 1]>(b)
      y = Log(c)
    })";
  const std::vector<double> x = {1, 2, 9, 1, 1, 1, 1, 1, 1, 1, 3};
  Streamer streamer(refusing(text, {.stream = Options::Stream{"T", 1}}));
  std::vector<double> y;
  const auto keep = [&](const Streamer::Pieces& pieces) {
    for (const double value : pieces[0].tensor().to_doubles()) y.push_back(value);
  };
  for (const double sample : x) {
    EXPECT_THROW(streamer.push({{"x", floats({1, 1, 1}, {NAN})}}), RunFailure);
    keep(streamer.push({{"x", floats({1, 1, 1}, {sample})}}));
  }
  while (const auto pieces = streamer.flush()) keep(*pieces);
  EXPECT_TRUE(
      matches(floats({1, 1, std::ssize(y)}, y), run(text, {{"x", floats({1, 1, 11}, x)}})[0]));
}

}  // namespace
}  // namespace nnc::test
