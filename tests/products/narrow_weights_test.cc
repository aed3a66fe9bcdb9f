// --weights int8, and weights that a file stores in 8 or 4 bits.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "core/lowering/emitter.h"
#include "runtime/executor.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

// A model whose inputs other than x are frozen, and so are its weights.
struct Layers {
  std::string text;
  Tensor x;
  std::map<std::string, Tensor> weights;

  Program compiled(Options options = {}) const {
    options.frozen = weights;
    const KernelSet kernels(options.isa);
    return compile(*parse_model(text), Target{kernels, options});
  }
  Tensor result(const Options& options = {}) const {
    return execute(compiled(options), {&x, 1})[0];
  }

  // Of the constants, as a share of what the weights take in float32.
  double size(const Options& options = {}) const {
    double bytes = 0, floats = 0;
    for (const Tensor& constant : compiled(options).constants) bytes += constant.byte_size();
    for (const auto& [name, tensor] : weights) floats += tensor.size() * sizeof(float);
    return bytes / floats;
  }
};

// Random floats: x, and then weights named w and r.
Layers layers(const std::string& nodes, const std::vector<Extents>& shapes) {
  const std::string names[] = {"x", "w", "r"};
  Layers result{{}, random_floats(shapes[0]), {}};
  for (unsigned i = 0; i < shapes.size(); ++i) {
    result.text +=
        fmt::format("{}float{} {}", i == 0 ? "g (" : ", ", to_shape(shapes[i]), names[i]);
    if (i == 0) continue;
    Tensor& weights = result.weights[names[i]] = random_floats(shapes[i], i);
    for (float& weight : weights.as<float>()) weight /= 8;
  }
  result.text += ") => (float[] y) { " + nodes + " }";
  return result;
}

double decibels(const Tensor& found, const Tensor& exact) {
  EXPECT_EQ(found.extents(), exact.extents());
  double signal = 0, noise = 0;
  for (std::int64_t i = 0; i < exact.size(); ++i) {
    signal += std::pow(exact.as<float>()[i], 2);
    noise += std::pow(found.as<float>()[i] - exact.as<float>()[i], 2);
  }
  return 10 * std::log10(signal / noise);
}

const Options kInt8{.weights = DType::int8};

std::vector<Layers> every_kind_of_layer() {
  return {
      layers("y = MatMul(x, w)", {{1, 301}, {301, 112}}),
      layers("y = MatMul(x, w)", {{2, 35, 130}, {2, 130, 64}}),
      layers("y = MatMul(w, x)", {{130, 3}, {48, 130}}),
      layers("y = MatMul(w, x)", {{2, 130, 1}, {48, 130}}),
      layers("top = ArgMax<axis = 1>(x) y = Gather(w, top)", {{9, 300}, {300, 96}}),
      layers("y = Gemm<transB = 1>(x, w)", {{7, 130}, {48, 130}}),
      layers("y = Conv<pads = [1, 1, 1, 1]>(x, w)", {{1, 15, 6, 7}, {64, 15, 3, 3}}),
      layers("y = Conv<group = 2>(x, w)", {{1, 90, 5}, {32, 45, 3}}),
      layers("y = Conv<group = 32>(x, w)", {{1, 32, 131}, {32, 1, 130}}),
      layers("y = ConvTranspose<group = 2, strides = [2]>(x, w)", {{1, 140, 3}, {140, 16, 4}}),
      layers("y = RNN<hidden_size = 96>(x, w, r)", {{3, 2, 130}, {1, 96, 130}, {1, 96, 96}}),
      layers("y = GRU<hidden_size = 48>(x, w, r)", {{3, 1, 200}, {1, 144, 200}, {1, 144, 48}}),
      layers(R"(y = LSTM<hidden_size = 32, direction = "bidirectional">(x, w, r))",
             {{2, 5, 200}, {2, 128, 200}, {2, 128, 32}}),
      layers(R"(n = Constant<value = int64 {2}>()
                y = Loop<body = b (int64 i, bool go, float[1, 128] h) => (bool go, float[] next) {
                  next = MatMul(h, w) }>(n, "", x))",
             {{1, 128}, {128, 128}}),
  };
}

TEST(Int8Weights, EveryKindOfLayerShrinksAndStaysClose) {
  for (const Layers& model : every_kind_of_layer()) {
    SCOPED_TRACE(model.text);
    const double closeness = decibels(model.result(kInt8), model.result());
    EXPECT_GT(closeness, 42);
    EXPECT_LT(closeness, 60);
    EXPECT_LT(model.size(kInt8), 0.3);
  }
}

TEST(Int8Weights, InstructionSetsThreadsAndFormsAgree) {
  for (const Layers& model : every_kind_of_layer()) {
    SCOPED_TRACE(model.text);
    const Tensor expected = model.result(kInt8);
    for (const std::string& isa : available_isas()) {
      EXPECT_GT(
          decibels(model.result({.weights = DType::int8, .isa = isa, .threads = 3}), expected), 85);
    }
    const Options plain{
        .optimize = false, .recurrent = RecurrentForm::unrolled, .weights = DType::int8};
    EXPECT_GT(decibels(model.result(plain), expected), 85);
  }
}

TEST(Int8Weights, AWeightThatStandsOutCoarsensOnlyItsBlock) {
  // Each sum has 300 inputs, or 256 at 2 taps. The first has huge weights, and its block is silent.
  const std::pair<Layers, std::int64_t> models[] = {
      {layers("y = MatMul(x, w)", {{1, 300}, {300, 32}}), 32},
      {layers("y = Gemm<transB = 1>(x, w)", {{1, 300}, {32, 300}}), 1},
      {layers("y = Conv(x, w)", {{1, 256, 2}, {32, 256, 2}}), 1},
      {layers("y = ConvTranspose(x, w)", {{1, 256, 2}, {256, 32, 2}}), 64}};
  for (auto [model, run] : models) {
    SCOPED_TRACE(model.text);
    Tensor& weights = model.weights["w"];
    const std::int64_t period = run == 1 ? weights.size() / 32 : weights.size();
    for (std::int64_t i = 0; i < weights.size(); ++i) {
      if (i % period < run) weights.as<float>()[i] = 1000;
    }
    std::ranges::fill(model.x.as<float>().first(128), 0);
    EXPECT_GT(decibels(model.result(kInt8), model.result()), 42);
    EXPECT_LT(model.size(kInt8), 0.3);
  }
}

TEST(Int8Weights, RoundingErrorsCancelWhereInputsAreAlike) {
  // All but one weight are 0.4 of a step, and the nearest code would make each of them zero.
  Layers model = layers("y = MatMul(x, w)", {{1, 64}, {64, 16}});
  std::ranges::fill(model.x.as<float>(), 1);
  std::ranges::fill(model.weights["w"].as<float>(), 0.4F);
  std::ranges::fill(model.weights["w"].as<float>().subspan(16 * 30, 16), 255);
  EXPECT_NEAR(model.result(kInt8).as<float>()[0], 255 + 63 * 0.4, 63 * 0.4 / 3);
}

TEST(Int8Weights, ActivationsOfAnySizeKeepTheirPrecision) {
  for (const float size : {1e-30F, 1e30F}) {
    Layers model = layers("y = MatMul(x, w)", {{1, 600}, {600, 16}});
    for (float& x : model.x.as<float>()) x *= size;
    EXPECT_GT(decibels(model.result(kInt8), model.result()), 42);
  }
}

TEST(Int8Weights, TheLargestSumsDoNotOverflow) {
  Layers model = layers("y = MatMul(x, w)", {{1, 2000}, {2000, 16}});
  std::ranges::fill(model.x.as<float>(), -3);
  for (float& weight : model.weights["w"].as<float>()) weight = weight < -0.1 ? 0 : 1;
  EXPECT_GT(decibels(model.result(kInt8), model.result()), 100);
}

TEST(Int8Weights, AnActivationThatIsNoNumberSpoilsItsRowAlone) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    Layers model = layers("p = MatMul(x, w) y = Relu(p)", {{2, 64}, {64, 32}});
    model.x.as<float>()[5] = bad;
    const Tensor y = model.result(kInt8);
    for (int i = 0; i < 64; ++i) EXPECT_EQ(std::isnan(y.as<float>()[i]), i < 32) << i;
  }
}

TEST(Int8Weights, WeightsThatAreNoNumbersStayAsTheyAre) {
  for (const float bad : {NAN, INFINITY}) {
    Layers model = layers("y = MatMul(x, w)", {{1, 64}, {64, 32}});
    model.weights["w"].as<float>()[7] = bad;
    EXPECT_TRUE(same_contents(model.result(kInt8), model.result()));
  }
}

TEST(Int8Weights, ASmallLayerStaysAsItIs) {
  const Layers model = layers("y = MatMul(x, w)", {{1, 16}, {16, 16}});
  EXPECT_TRUE(same_contents(model.result(kInt8), model.result()));
}

// Hann's window times a wave of `cycles` for each filter. The second half are sines.
void fill_with_waves(Tensor& filters, const std::function<double(std::int64_t)>& cycles) {
  const std::int64_t length = filters.extents().back(), half = filters.extents()[0] / 2;
  for (std::int64_t i = 0; i < filters.size(); ++i) {
    const double angle = 2 * std::numbers::pi * (i % length) / length;
    const double phase = angle * cycles(i / length % half);
    const double wave = i / length < half ? std::cos(phase) : -std::sin(phase);
    filters.as<float>()[i] = static_cast<float>((1 - std::cos(angle)) / 2 * wave);
  }
}

TEST(Int8Weights, TunedFiltersStayAsTheyAre) {
  Layers model = layers("y = Conv(x, w)", {{1, 1, 140}, {48, 1, 128}});
  fill_with_waves(model.weights["w"], [](std::int64_t note) { return 4 * std::exp2(note / 12.0); });
  EXPECT_TRUE(same_contents(model.result(kInt8), model.result()));
}

TEST(Int8Weights, AFourierBasisIsFactoredAndNotRounded) {
  for (Layers model :
       {layers("y = Conv<strides = [100], pads = [7, 9]>(x, w)", {{2, 1, 700}, {258, 1, 256}}),
        layers("p = Gemm<transB = 1>(x, w) y = Tanh(p)", {{3, 400}, {402, 400}})}) {
    fill_with_waves(model.weights["w"], [](std::int64_t bin) { return bin; });
    EXPECT_GT(decibels(model.result(kInt8), model.result()), 110);
    EXPECT_LT(model.size(kInt8), 0.15);
  }
}

TEST(KeepFloat, SparesTheNodesThatItNames) {
  const Layers model = layers("first = MatMul(x, w) active = Relu(first) y = MatMul(active, r)",
                              {{1, 64}, {64, 64}, {64, 64}});
  for (const DType weights : {DType::int8, DType::bfloat16}) {
    EXPECT_FALSE(
        same_contents(model.result({.weights = weights, .keep_float = {"y"}}), model.result()));
    EXPECT_TRUE(same_contents(model.result({.weights = weights, .keep_float = {"first", "y"}}),
                              model.result()));
  }
}

// ---- Weights that the file stores narrow

// w is the dequantized `codes` [128, 256], with `scales` of this shape.
Layers stored(DType dtype, const std::string& granularity, const Extents& scales,
              const std::string& nodes) {
  std::vector<double> codes = random_floats({128, 256}, 1).to_doubles();
  const double half = 1 << (bit_width(dtype) - 1);
  for (double& code : codes) {
    code = std::floor((category(dtype) == Category::signed_integer ? code : code + 1) * half);
  }
  return {fmt::format(R"(g (float[2, 128] x, {}[128, 256] codes, float{} scales) => (float[] y) {{
                           w = DequantizeLinear<{}>(codes, scales)
                           {} }})",
                      dtype, to_shape(scales), granularity, nodes),
          random_floats({2, 128}),
          {{"codes", Tensor::from_doubles(dtype, {128, 256}, codes)},
           {"scales", random_floats(scales, 2)}}};
}

void expect_packed(const Layers& model, double size) {
  SCOPED_TRACE(model.text);
  EXPECT_GT(decibels(model.result(), model.result({.optimize = false})), 120);
  EXPECT_LT(model.size(), size);
}

TEST(StoredWeights, StayPackedAndExact) {
  for (const char* nodes : {
           "y = MatMul(x, w)",
           "t = Transpose(w) y = Gemm<transB = 1>(x, t)",
           "y = Gemm<transA = 1, transB = 1>(w, x)",
           R"(sum = ReduceSum<keepdims = 0>(x)
              is_nan = IsNaN(sum)
              y = If<then_branch = a () => (float[] p) { p = MatMul(x, w) },
                     else_branch = b () => (float[] q) { n = Neg(x) q = MatMul(n, w) }>(is_nan))",
       }) {
    expect_packed(stored(DType::int8, "axis = 1", {1}, nodes), 0.27);
    expect_packed(stored(DType::uint8, "axis = 1", {256}, nodes), 0.28);
    expect_packed(stored(DType::int4, "axis = 0, block_size = 32", {4, 256}, nodes), 0.16);
  }
}

TEST(StoredWeights, ATableIsWidenedARowAtATime) {
  const std::string nodes = R"(top = ArgMax<axis = 1>(x)
                               last = Neg(top)
                               rows = Concat<axis = 1>(top, last)
                               y = Gather(w, rows))";
  expect_packed(stored(DType::int8, "axis = 0", {128}, nodes), 0.27);
  expect_packed(stored(DType::uint4, "axis = 1, block_size = 32", {128, 8}, nodes), 0.17);
}

TEST(StoredWeights, ActivationsAreNotRounded) {
  Layers model = stored(DType::int8, "axis = 1", {256}, "y = MatMul(x, w)");
  model.x.as<float>()[0] = 1e20F;
  std::ranges::fill(model.weights["codes"].as<std::int8_t>().first(256), 0);
  expect_packed(model, 0.27);
}

TEST(StoredWeights, AReshapeMayMixTheScalesOfAColumn) {
  const Layers model = stored(DType::int8, "axis = 0, block_size = 32", {4, 256}, R"(
      shape = Constant<value = int64[1] {32768}>()
      from = Constant<value = int64[1] {100}>()
      to = Constant<value = int64[1] {12900}>()
      matrix = Constant<value = int64[2] {128, 100}>()
      flat = Reshape(w, shape)
      part = Slice(flat, from, to)
      skewed = Reshape(part, matrix)
      y = MatMul(x, skewed))");
  EXPECT_GT(decibels(model.result(), model.result({.optimize = false})), 120);
}

}  // namespace
}  // namespace nnc::test
