// MatMulNBits and GatherBlockQuantized.
#include <gmock/gmock.h>

#include <random>

#include "core/lowering/emitter.h"
#include "interpreter/runner.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

// One column, whose codes are 0, 1, ..., 15.
Tensor on_counting_codes(const std::string& attributes, const std::string& more_inputs,
                         std::vector<double> x) {
  const std::string text = fmt::format(R"(g (float[1, 16] x) => (y)
      <uint8[1, 1, 8] w = {{16, 50, 84, 118, 152, 186, 220, 254}}, float[1] s = {{0.5}},
       uint8[1] three = {{3}}, float[1] half = {{0.5}}, float[1] two = {{2}},
       float[1] b = {{100}}> {{
    y = com.microsoft.MatMulNBits<K = 16, N = 1, block_size = 16 {}>(x, w, s {}) }})",
                                       attributes, more_inputs);
  x.resize(16);
  return run(text, {{"x", floats({1, 16}, x)}})[0].tensor();
}

TEST(MatMulNBits, TakesEachFormOfZeroPoint) {
  EXPECT_TRUE(matches(on_counting_codes("", "", {1, 10}), floats({1, 1}, {-39})));
  EXPECT_TRUE(matches(on_counting_codes("", ", three", {1, 10}), floats({1, 1}, {-11.5})));
  EXPECT_TRUE(matches(on_counting_codes("", ", half", {1, 10}), floats({1, 1}, {2.25})));
  EXPECT_TRUE(matches(on_counting_codes("", R"(, "", "", b)", {1, 10}), floats({1, 1}, {61})));
}

TEST(MatMulNBits, RoundsNothingBesideZeroPointsThatAreFloats) {
  EXPECT_TRUE(
      matches(on_counting_codes(", accuracy_level = 4", ", two", {1, 10}), floats({1, 1}, {-6})));
}

TEST(MatMulNBits, WithoutWeightsGivesTheBias) {
  const std::string text = R"(g (float[2, 16] x, uint8[N, 1, 8] w, float[N] s) => (y)
      <float[1] b = {7}> {
    y = com.microsoft.MatMulNBits<K = 16, N = 1, block_size = 16>(x, w, s, "", "", b) })";
  const Feeds feeds = {{"x", random_floats({2, 16})},
                       {"w", Tensor(DType::uint8, {0, 1, 8})},
                       {"s", Tensor(DType::float32, {0})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({2, 1}, {7, 7})));
}

TEST(MatMulNBits, RefusesWhatDoesNotFit) {
  EXPECT_THAT(error_of([] { on_counting_codes(", bits = 3", "", {}); }), HasSubstr("2, 4 or 8"));
  EXPECT_THAT(error_of([] { on_counting_codes(", bits = 8", "", {}); }),
              HasSubstr("the size of the packed weights"));
}

struct PackedLayer {
  std::int64_t depth = 256, columns = 80, block = 32, bits = 4, accuracy_level = 0;
  bool has_zeros = false;

  std::int64_t blocks() const { return (depth + block - 1) / block; }

  std::string text(std::int64_t rows) const {
    return fmt::format(R"(g (float[{}, {}] x, uint8[N, B, P] w, float[N, B] s, uint8[N, Z] z) => (y)
        {{ y = com.microsoft.MatMulNBits<K = {}, N = {}, block_size = {}, bits = {},
                                        accuracy_level = {}>(x, w, s {}) }})",
                       rows, depth, depth, columns, block, bits, accuracy_level,
                       has_zeros ? ", z" : "");
  }

  Feeds weights() const {
    std::mt19937 random(depth);
    const auto bytes = [&](Extents extents) {
      Tensor tensor(DType::uint8, std::move(extents));
      for (auto& byte : tensor.as<std::uint8_t>()) byte = random();
      return tensor;
    };
    const std::int64_t packed = block * bits / 8, zeros = (blocks() * bits + 7) / 8;
    Tensor scales = random_floats({columns, blocks()});
    for (float& scale : scales.as<float>()) scale /= static_cast<float>(1 << bits);
    return {
        {"w", bytes({columns, blocks(), packed})}, {"s", scales}, {"z", bytes({columns, zeros})}};
  }

  Options frozen(const std::string& isa = "") const {
    Options options{.isa = isa};
    for (const auto& [name, data] : weights()) options.frozen[name] = data.tensor();
    return options;
  }

  Data on(const Tensor& x, const std::string& isa = "") const {
    return run(text(x.extents()[0]), {{"x", x}}, frozen(isa))[0];
  }

  // Weights that arrive at run time are unpacked by ordinary operators.
  Data reference(const Tensor& x) const {
    Feeds feeds = weights();
    feeds["x"] = x;
    return run(text(x.extents()[0]), feeds)[0];
  }

  // Each block in 127 steps of its largest magnitude.
  Tensor rounded(const Tensor& x) const {
    Tensor y = x.clone();
    for (std::int64_t row = 0; row < x.size(); row += depth) {
      for (std::int64_t k = 0; k < depth; k += block) {
        const auto terms = y.as<float>().subspan(row + k, std::min(block, depth - k));
        const float peak = std::max(std::ranges::max(terms), -std::ranges::min(terms));
        for (float& term : terms) term = std::nearbyint(term * (127 / peak)) * peak / 127;
      }
    }
    return y;
  }
};

TEST(MatMulNBits, StoredWeightsGiveWhatUnpackedOnesDo) {
  for (const PackedLayer& layer : {PackedLayer{},
                                   {.depth = 75, .columns = 7, .block = 16, .has_zeros = true},
                                   {.depth = 600, .block = 512},
                                   {.bits = 2, .has_zeros = true},
                                   {.bits = 8}}) {
    for (const std::int64_t rows : {1, 5}) {
      const Tensor x = random_floats({rows, layer.depth});
      EXPECT_TRUE(matches(layer.on(x), layer.reference(x))) << layer.text(rows);
    }
  }
}

TEST(MatMulNBits, AccuracyLevelFourRoundsEachBlockToBytes) {
  for (const PackedLayer& layer :
       {PackedLayer{.accuracy_level = 4},
        {.depth = 75, .columns = 7, .block = 16, .accuracy_level = 4, .has_zeros = true},
        {.depth = 512, .block = 256, .accuracy_level = 4},
        {.depth = 32, .columns = 2, .accuracy_level = 4},
        {.bits = 2, .accuracy_level = 4},
        {.depth = 75, .bits = 8, .accuracy_level = 4, .has_zeros = true}}) {
    for (const std::int64_t rows : {1, 35}) {
      const Tensor x = random_floats({rows, layer.depth});
      const Data expected = layer.reference(layer.rounded(x));
      EXPECT_FALSE(matches(layer.reference(x), expected));
      for (const std::string& isa : available_isas()) {
        EXPECT_TRUE(matches(layer.on(x, isa), expected)) << isa << layer.text(rows);
      }
    }
  }
}

std::int64_t largest_constant(const std::string& text, const Options& options) {
  const Program program = compile(*parse_model(text), {interpreter_backend()->kernels(), options});
  return std::ranges::max(program.constants, {}, &Tensor::byte_size).byte_size();
}

TEST(MatMulNBits, WeightsTakeLessThanAByteEach) {
  const PackedLayer layer;
  EXPECT_LT(largest_constant(layer.text(1), layer.frozen()), layer.depth * layer.columns * 3 / 4);
}

// Row r of the table holds the byte 0xf1 + r, so its low half counts and its high half is 15.
std::string table_model(const std::string& type, const std::string& more_nodes = "") {
  std::string bytes;
  for (int i = 0; i < 4 * 16; ++i) bytes += fmt::format("{}{}", i ? ", " : "", 0xf1 + i / 16);
  return fmt::format(R"(g (int64[1] row) => (y, same)
      <{}[4, {}] t = {{{}}}, float[4, 1] s = {{1, 2, 3, 4}}, int64[1] zero = {{0}},
       int64[1] two = {{2}}, int64[1] one = {{1}}> {{
    all = com.microsoft.GatherBlockQuantized<block_size = 32>(t, row, s)
    y = Slice(all, zero, two, one)
    {} }})",
                     type, type == "uint8" ? 16 : 32, bytes,
                     more_nodes.empty() ? "same = Identity(row)" : more_nodes);
}

TEST(GatherBlockQuantized, EachTypeHasItsOwnZero) {
  const Feeds row = {{"row", int64s({1}, {2})}};
  for (const Options& options : {Options{}, Options{.optimize = false}}) {
    EXPECT_TRUE(matches(run(table_model("uint8"), row, options)[0], floats({1, 2}, {-15, 21})));
    EXPECT_TRUE(matches(run(table_model("uint4"), row, options)[0], floats({1, 2}, {9, 45})));
    EXPECT_TRUE(matches(run(table_model("int4"), row, options)[0], floats({1, 2}, {9, -3})));
  }
}

TEST(GatherBlockQuantized, AnIndexOutOfRangeGivesZeros) {
  for (const std::int64_t row : {-5, 4}) {
    EXPECT_TRUE(matches(run(table_model("int4"), {{"row", int64s({1}, {row})}})[0],
                        floats({1, 2}, {0, 0})));
  }
}

TEST(GatherBlockQuantized, TakesNarrowFloatsWithOneScaleForARow) {
  const auto look_up = [](int axis) {
    return run(fmt::format(R"(g (int64[1] at) => (y)
        <float[2, 2] wide = {{1, 2, 3, -4}}, float[2, 1] s = {{10, 100}}> {{
      t = Cast<to = 17>(wide)
      y = com.microsoft.GatherBlockQuantized<block_size = 0, gather_axis = {}>(t, at, s) }})",
                           axis),
               {{"at", int64s({1}, {-1})}})[0];
  };
  EXPECT_TRUE(matches(look_up(0), floats({1, 2}, {300, -400})));
  EXPECT_TRUE(matches(look_up(1), floats({2, 1}, {20, -400})));
}

TEST(GatherBlockQuantized, ATableIsReadPackedUnlessAnotherNodeUsesIt) {
  const auto stored_type = [](const std::string& text) {
    const auto model = parse_model(text);
    return model->graph.nodes().front()->inputs[0]->constant->dtype();
  };
  EXPECT_EQ(stored_type(table_model("int4")), DType::uint8);
  const std::string shared = table_model("int4", "same = Shape(t)");
  EXPECT_EQ(stored_type(shared), DType::int4);
  const std::vector<Data> results = run(shared, {{"row", int64s({1}, {-1})}});
  EXPECT_TRUE(matches(results[0], floats({1, 2}, {16, -4})));
  EXPECT_TRUE(matches(results[1], int64s({2}, {4, 32})));
}

}  // namespace
}  // namespace nnc::test
