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

TEST(SparseRows, TakeLongSumsWithAResidual) {
  const char* text = R"(g (float[2,2500] x, float[2500,21] w, float[2,21] skip) => (y) {
    r = Relu(x)
    p = MatMul(r, w)
    n = Neg(skip)
    s = Add(p, n)
    y = Tanh(s)
  })";
  Tensor x = random_floats({2, 2500});
  for (float& value : x.as<float>()) value -= 0.8F;
  EXPECT_THAT(kernels_for(text, {{"w", random_floats({2500, 21}, 1)}},
                          {{"x", x}, {"skip", random_floats({2, 21}, 2)}}),
              Contains("packed_sparse_gemm<float>"));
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

// Where one instruction set takes its own way, the others are its check.
TEST(LoneIntegerRows, AreExactEvenAtTheExtremes) {
  const char* text = R"(g (uint8[1,K] x, int8[K,N] w) => (y) <uint8 zero = {3}> {
    y = MatMulInteger(x, w, zero)
  })";
  std::mt19937 random(3);
  for (int trial = 0; trial < 8; ++trial) {
    const std::int64_t terms = 40 + random() % 200, columns = 1 + random() % 90;
    Tensor x(DType::uint8, {1, terms}), w(DType::int8, {terms, columns});
    for (auto& value : x.as<std::uint8_t>()) value = trial < 2 ? 255 : random() % 256;
    for (auto& value : w.as<std::int8_t>()) {
      value = static_cast<std::int8_t>(trial < 2 ? 127 + trial : random() % 256);
    }
    kernels_for(text, {{"w", w}}, {{"x", x}}, 0);
  }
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

constexpr double kCosine = 0, kSine = -std::numbers::pi / 2, kMinusSine = std::numbers::pi / 2;

// For each phase in turn, the bins of a one-sided transform under a Hann window.
Tensor fourier_filters(std::int64_t length, const std::vector<double>& phases) {
  const std::int64_t bins = length / 2 + 1;
  const double step = 2 * std::numbers::pi / static_cast<double>(length);
  std::vector<double> taps;
  for (std::int64_t filter = 0; filter < std::ssize(phases) * bins; ++filter) {
    for (std::int64_t k = 0; k < length; ++k) {
      const double angle = step * static_cast<double>(filter % bins * k);
      const double window = (1 - std::cos(step * static_cast<double>(k))) / 2;
      taps.push_back(window * std::cos(angle + phases[filter / bins]));
    }
  }
  return floats({std::ssize(phases) * bins, 1, length}, taps);
}

std::vector<std::string> spectrum_kernels(const Tensor& filters, std::int64_t frames,
                                          const char* last = "Neg") {
  const std::string text = fmt::format(R"(g (float[1,1,T] x, float[M,1,K] w) => (y) {{
    c = Conv<strides = [64]>(x, w)
    y = {}(c)
  }})",
                                       last);
  const Tensor signal = random_floats({1, 1, filters.extents().back() + 64 * (frames - 1)});
  return kernels_for(text, {{"w", filters}}, {{"x", signal}}, 2e-5);
}

TEST(FourierBases, TakeAFastTransformForSeveralFrames) {
  EXPECT_THAT(spectrum_kernels(fourier_filters(128, {kCosine, kMinusSine}), 3),
              Contains("lane_fourier"));
  EXPECT_THAT(spectrum_kernels(fourier_filters(96, {kCosine, kSine}), 21),
              Contains("lane_fourier"));
  for (const double phase : {kCosine, kSine, kMinusSine}) {
    EXPECT_THAT(spectrum_kernels(fourier_filters(128, {phase}), 4), Contains("lane_fourier"));
  }
}

TEST(FourierBases, AreFactoredOnlyWhereJustRoundingChanges) {
  const auto products = [](const Tensor& filters, const char* last) {
    return std::ranges::count(spectrum_kernels(filters, 2, last), "packed_gemm<float>");
  };
  Tensor filters = fourier_filters(128, {kCosine, kMinusSine});
  EXPECT_EQ(products(filters, "Abs"), 2);
  EXPECT_EQ(products(filters, "Atan"), 1);
  filters = filters.clone();
  filters.as<float>()[1000] += 5e-6F;
  EXPECT_EQ(products(filters, "Abs"), 1);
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
