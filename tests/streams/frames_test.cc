// What makes one frame of a streaming model quick. Each leaves the results as -O0 gives them.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "interpreter/runner.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::Contains;
using ::testing::Not;
using Tensors = std::map<std::string, Tensor>;

// Checks each instruction set against -O0, and gives the kernels that are called.
std::vector<std::string> kernels_for(const std::string& text, const Tensors& weights,
                                     const Feeds& feeds, double tolerance = 1e-5) {
  const auto model = parse_model(text);
  const std::vector<Data> expected = run(model, feeds, {.optimize = false, .frozen = weights});
  std::vector<std::string> kernels;
  for (const std::string& isa : available_isas()) {
    Runner runner(
        std::make_shared<Session>(model, Options{.frozen = weights}, interpreter_backend(isa)));
    const std::vector<Data>& actual = runner.run(feeds);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(matches(actual[i], expected[i], tolerance)) << isa << text;
    }
    kernels.clear();
    for_each_step(runner.program().steps, [&](const Step& step) {
      if (const auto* call = std::get_if<Call>(&step.action))
        kernels.emplace_back(call->kernel->name);
    });
  }
  return kernels;
}

constexpr char kAfterRelu[] = R"(g (float[M,K] x, float[K,N] w, float[N] b) => (y) {
  r = Relu(x)
  p = MatMul(r, w)
  s = Add(p, b)
  y = Relu(s)
})";

TEST(SparseRows, SkipTheWeightsOfZerosAtAnyDensity) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t rows = 1 + trial % 2, terms = 100 + random() % 1200;
    const std::int64_t columns = 90 + random() % 90;
    Tensor x = random_floats({rows, terms}, trial);
    for (float& value : x.as<float>()) value += static_cast<float>(trial - 6) / 6;
    const Tensors weights = {{"w", random_floats({terms, columns})},
                             {"b", random_floats({columns})}};
    EXPECT_THAT(kernels_for(kAfterRelu, weights, {{"x", x}}),
                Contains("packed_sparse_gemm<float>"));
  }
}

TEST(SparseRows, KeepEveryNan) {
  Tensors weights = {{"w", random_floats({128, 64})}, {"b", random_floats({64})}};
  Tensor x(DType::float32, {1, 128});
  x.as<float>()[77] = NAN;
  EXPECT_THAT(kernels_for(kAfterRelu, weights, {{"x", x}}), Contains("packed_sparse_gemm<float>"));

  x.as<float>()[77] = 0;
  weights["w"] = random_floats({128, 64});
  weights["w"].as<float>()[5] = INFINITY;
  EXPECT_THAT(kernels_for(kAfterRelu, weights, {{"x", x}}),
              Not(Contains("packed_sparse_gemm<float>")));
}

TEST(Histories, AreFilteredWhereTheyLie) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 10; ++trial) {
    const std::int64_t batch = 1 + trial % 3, channels = 2 + random() % 40,
                       past = 4 + random() % 36;
    const std::string text = fmt::format(R"(
      g (float[N,C,P] past, float[N,C,1] x, float[C,1,K] w, float[C] b) => (y, next)
          <int64[1] from = {{1}}, int64[1] to = {{99}}, int64[1] axis = {{2}}> {{
        whole = Concat<axis = 2>(past, x)
        next = Slice(whole, from, to, axis)
        c = Conv<group = {}>(whole, w, b)
        s = Add(c, x)
        y = Tanh(s)
      }})",
                                         channels);
    const std::vector<std::string> kernels = kernels_for(
        text, {{"w", random_floats({channels, 1, past + 1})}, {"b", random_floats({channels}, 1)}},
        {{"past", random_floats({batch, channels, past}, 2)},
         {"x", random_floats({batch, channels, 1}, 3)}});
    EXPECT_THAT(kernels, Contains("channel_dots"));
    EXPECT_EQ(std::ranges::count(kernels, "copy<std::uint32_t>"), 2);  // the past, and the newest
  }
}

// Cosines and then minus sines, under a Hann window.
Tensor fourier_filters(std::int64_t length) {
  const std::int64_t bins = length / 2 + 1;
  const double step = 2 * std::numbers::pi / static_cast<double>(length);
  std::vector<double> taps;
  for (std::int64_t filter = 0; filter < 2 * bins; ++filter) {
    for (std::int64_t k = 0; k < length; ++k) {
      const double angle = step * static_cast<double>(filter % bins * k);
      const double window = (1 - std::cos(step * static_cast<double>(k))) / 2;
      taps.push_back(window * (filter < bins ? std::cos(angle) : -std::sin(angle)));
    }
  }
  return floats({2 * bins, 1, length}, taps);
}

TEST(FourierBases, AreFactoredOnlyWhereJustRoundingChanges) {
  const auto products = [](const char* last, const Tensor& filters) {
    const std::string text = fmt::format(R"(g (float[1,1,320] x, float[130,1,128] w) => (y) {{
      c = Conv<strides = [64]>(x, w)
      y = {}(c)
    }})",
                                         last);
    return std::ranges::count(
        kernels_for(text, {{"w", filters}}, {{"x", random_floats({1, 1, 320})}}, 2e-5),
        "packed_gemm<float>");
  };
  EXPECT_EQ(products("Abs", fourier_filters(128)), 2);
  EXPECT_EQ(products("Atan", fourier_filters(128)), 1);
  Tensor tuned = fourier_filters(128);
  tuned.as<float>()[1000] += 5e-6F;
  EXPECT_EQ(products("Abs", tuned), 1);
}

TEST(TinyLayers, GoEitherWayWithAFewUnits) {
  for (int trial = 0; const char* direction : {"forward", "reverse", "bidirectional"}) {
    for (const auto& [op, gates] : {std::pair{"LSTM<", 4}, {"GRU<linear_before_reset = 1, ", 3}}) {
      const std::int64_t hidden = 2 + trial++, ways = direction[0] == 'b' ? 2 : 1;
      const std::string text = fmt::format(R"(
        g (float[9,1,5] x, float[D,G,5] w, float[D,G,H] r, float[D,B] b, float[D,1,H] h) => (y, last) {{
          y, last = {}direction = "{}">(x, w, r, b, "", h)
        }})",
                                           op, direction);
      const Tensors weights = {{"w", random_floats({ways, gates * hidden, 5}, 1)},
                               {"r", random_floats({ways, gates * hidden, hidden}, 2)},
                               {"b", random_floats({ways, 2 * gates * hidden}, 3)}};
      const Feeds feeds = {{"x", random_floats({9, 1, 5})},
                           {"h", random_floats({ways, 1, hidden})}};
      EXPECT_THAT(kernels_for(text, weights, feeds),
                  Contains(fmt::format("small_recurrent<{}>", gates)));
    }
  }
}

}  // namespace
}  // namespace nnc::test
