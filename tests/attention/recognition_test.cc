// Attention as exporters spell it out.
#include <cmath>

#include "tests/attention/support.h"

namespace nnc::test {
namespace {

// Each makes `products` from q and k.
constexpr const char* kProducts[] = {
    "kt = Transpose<perm = [0, 1, 3, 2]>(k) p = MatMul(q, kt) products = Div(p, two)",
    R"(kt = Transpose<perm = [0, 1, 3, 2]>(k) a = Mul(q, half) b = Mul(kt, half)
       products = MatMul(a, b))",
    // The dynamo exporter transposes in three dimensions.
    R"(stacked = Concat<axis = 0>(heads, n, depth) turned = Concat<axis = 0>(two_by_four, depth, n)
       k3 = Reshape(k, stacked) t3 = Transpose<perm = [0, 2, 1]>(k3) kt = Reshape(t3, turned)
       b = Mul(half, kt) products = MatMul(q, b))",
    // bmm, and a soft cap.
    R"(stacked = Concat<axis = 0>(heads, n, depth) apart = Concat<axis = 0>(two_by_four, square)
       q3 = Reshape(q, stacked) k3 = Reshape(k, stacked) t3 = Transpose<perm = [0, 2, 1]>(k3)
       p3 = MatMul(q3, t3) p = Reshape(p3, apart) a = Div(p, two) b = Tanh(a) products = Mul(b, two))",
};

// Each makes `scores` from `products`. `row` and `column` are positions, and `padding` is a mask.
constexpr const char* kMasks[] = {
    "scores = Identity(products)",
    // BERT
    R"(real = Cast<to = 1>(padding) absent = Sub(one, real) m = Mul(absent, lowest)
       scores = Add(products, m))",
    // scaled_dot_product_attention(is_causal=True)
    R"(ones = Expand(one, square) lower = Trilu<upper = 0>(ones) later = Equal(lower, zero)
       m = Where(later, never, zero) scores = Add(products, m))",
    // masked_fill, twice
    R"(later = Greater(column, row) causal = Where(later, never, products)
       scores = Where(padding, causal, never))",
    // generate_square_subsequent_mask, and a key_padding_mask
    R"(full = Expand(never, square) upper = Trilu(full, first) absent = Where(padding, zero, never)
       m = Add(upper, absent) scores = Add(m, products))",
    // A sliding window of the transformers library
    R"(earlier = LessOrEqual(column, row) start = Sub(row, window) recent = Greater(column, start)
       band = And(earlier, recent) seen = And(band, padding) m = Where(seen, zero, lowest)
       scores = Add(products, m))",
    // A window to both sides
    R"(offset = Sub(row, column) distance = Abs(offset) near = LessOrEqual(distance, window)
       seen = And(near, padding) m = Where(seen, zero, lowest) scores = Add(products, m))",
    // A mask that is only large, so that hidden keys may still count
    R"(later = Less(row, column) count = Cast<to = 1>(later) m = Mul(count, two) scores = Sub(products, m))",
    // GPT-2
    R"(earlier = GreaterOrEqual(row, column) causal = Where(earlier, products, lowest)
       absent = Where(padding, zero, lowest) scores = Add(causal, absent))",
};

constexpr const char* kSoftmaxes[] = {
    "weights = Softmax(scores)",
    "raw = Softmax(scores) bad = IsNaN(raw) weights = Where(bad, zero, raw)",
};

// Two sequences of N positions. Four heads share two keys and values, as `repeat_kv` says it.
std::string spelled_out(const char* products, const char* mask, const char* softmax) {
  return fmt::format(R"(
    g (float[2, 4, N, 8] q, float[2, 2, 1, N, 8] keys, float[2, 2, 1, N, 8] values,
       bool[2, 1, 1, N] padding) => (y)
      <float zero = {{0}}, float half = {{0.5}}, float one = {{1}}, float two = {{2}},
       float lowest = {{-3.4028234e38}}, int64 origin = {{0}}, int64 first = {{1}}, int64 window = {{9}},
       int64[1] last = {{-1}}, int64[1] heads = {{8}}, int64[1] depth = {{8}},
       int64[2] two_by_four = {{2, 4}}, int64[5] twice = {{1, 1, 2, 1, 1}}> {{
      never = Mul(lowest, two)
      shape = Shape(q) n = Shape<start = 2, end = 3>(q) square = Concat<axis = 0>(n, n)
      length = Squeeze(n) column = Range(origin, length, first) row = Unsqueeze(column, last)
      both_keys = Expand(keys, twice) k = Reshape(both_keys, shape)
      both_values = Expand(values, twice) v = Reshape(both_values, shape)
      {}
      {}
      {}
      y = MatMul(weights, v)
    }})",
                     products, mask, softmax);
}

// The second sequence is padded on the left, so that its first queries see nothing.
Feeds feeds_of_length(std::int64_t n, bool has_nan) {
  std::vector<double> padding(2 * n, 1);
  std::fill_n(padding.begin() + n, n / 3, 0);
  Tensor keys = random_floats({2, 2, 1, n, 8}, 2), values = random_floats({2, 2, 1, n, 8}, 3);
  if (has_nan) keys.as<float>()[n * 8 - 1] = values.as<float>().back() = std::nanf("");
  return {{"q", random_floats({2, 4, n, 8}, 1)},
          {"keys", keys},
          {"values", values},
          {"padding", Tensor::from_doubles(DType::boolean, {2, 1, 1, n}, padding)}};
}

TEST(SpelledOutAttention, KeepsItsMeaning) {
  int turn = 0;
  for (const char* mask : kMasks) {
    for (const char* softmax : kSoftmaxes) {
      const std::string text = spelled_out(kProducts[turn++ % 7 % 4], mask, softmax);
      for (const auto& [length, has_nan] : {std::pair(5, true), {110, false}, {110, true}}) {
        const Feeds feeds = feeds_of_length(length, has_nan);
        const Data expected = run(text, feeds, {.optimize = false})[0];
        EXPECT_TRUE(matches(run(text, feeds)[0], expected)) << text;
        EXPECT_TRUE(matches(run_unsampled(text, feeds, {.dims = {{"N", {1, 200}}}})[0], expected))
            << text;
      }
    }
  }
}

TEST(SpelledOutAttention, NeedsMemoryLinearInItsLength) {
  constexpr std::int64_t kLength = 8000;
  int turn = 0;
  for (const char* mask : kMasks) {
    for (const Range lengths : {Range{kLength, kLength}, Range{1, kLength}}) {
      const std::string text = spelled_out(kProducts[turn % 7 % 4], mask, kSoftmaxes[turn % 3 % 2]);
      ++turn;
      const Program program = program_for(text, {.dims = {{"N", lengths}}});
      EXPECT_EQ(count_calls(program, "attention"), 1) << text;
      EXPECT_LT(program.arena_size, 64 * kLength) << text;  // less than a copy of the keys
    }
  }
}

TEST(SpelledOutAttention, MayBeWrittenInEinsums) {
  const std::string text =
      R"(g (float[2, 5, 3, 4] q, float[2, 7, 3, 4] k, float[2, 1, 1, 7] m) => (y) {
    products = Einsum<equation = "bihd,bjhd->bhij">(q, k) scores = Add(products, m)
    weights = Softmax(scores) y = Einsum<equation = "bhij,bjhd->bihd">(weights, k)
  })";
  const Feeds feeds{{"q", random_floats({2, 5, 3, 4}, 1)},
                    {"k", random_floats({2, 7, 3, 4}, 2)},
                    {"m", random_floats({2, 1, 1, 7}, 3)}};
  EXPECT_EQ(count_calls(program_for(text), "attention"), 1);
  EXPECT_TRUE(matches(run(text, feeds)[0], run(text, feeds, {.optimize = false})[0]));
}

TEST(SpelledOutAttention, SeesThroughAMaskWithALengthOfItsOwn) {
  const std::string text = R"(
    g (float[1, 2, 3, 4] q, float[1, 2, 4, P] k, float[1, 2, P, 4] v, float[1, 1, 1, T] mask) => (y) {
      products = MatMul(q, k) scores = Add(products, mask) weights = Softmax(scores)
      y = MatMul(weights, v)
    })";
  const Options options{.dims = {{"P", {1, 40}}, {"T", {1, 40}}}};
  EXPECT_EQ(count_calls(program_for(text, options), "attention"), 1);
  for (const std::int64_t masked : {1, 20}) {
    const Feeds feeds{{"q", random_floats({1, 2, 3, 4}, 1)},
                      {"k", random_floats({1, 2, 4, 20}, 2)},
                      {"v", random_floats({1, 2, 20, 4}, 3)},
                      {"mask", random_floats({1, 1, 1, masked}, 4)}};
    EXPECT_TRUE(
        matches(run_unsampled(text, feeds, options)[0], run(text, feeds, {.optimize = false})[0]));
  }
}

TEST(SpelledOutAttention, AStepCopiesNoneOfAHalfPrecisionCache) {
  const Program program =
      program_for(R"(
    g (float16[1, 4, 1, 8] q, float16[1, 2, 1, P, 8] past, float16[1, 2, 1, 1, 8] new) => (y, present)
      <float16 scale = {14336}, int64[5] twice = {1, 1, 2, 1, 1}, int64[4] heads = {1, 4, -1, 8}> {
      present = Concat<axis = 3>(past, new) both = Expand(present, twice) v = Reshape(both, heads)
      k = Transpose<perm = [0, 1, 3, 2]>(v) scaled = Mul(k, scale) scores = MatMul(q, scaled)
      weights = Softmax(scores) y = MatMul(weights, v)
    })",
                  {.dims = {{"P", {0, 4000}}}, .states = {{"past", "present"}}});
  EXPECT_EQ(count_calls(program, "attention"), 1);
  EXPECT_LT(program.arena_size, 20'000);
}

// With queries of zero, each of N keys gets a weight of 1 / N, which no narrow type holds.
TEST(SpelledOutAttention, RoundsItsWeightsWhereTheModelDoes) {
  constexpr std::int64_t kKeys = 300;
  for (const DType narrow : {DType::float16, DType::bfloat16}) {
    const std::string text =
        fmt::format(R"(g (float[Q, 4] q, float[4, 300] k, float[300, 4] v) => (y) {{
      scores = MatMul(q, k) exact = Softmax(scores) stored = Cast<to = {}>(exact)
      weights = Cast<to = 1>(stored) y = MatMul(weights, v)
    }})",
                    narrow == DType::float16 ? 10 : 16);
    const double weight = narrow == DType::float16 ? 1748 * 0x1p-19 : 218 * 0x1p-16;
    EXPECT_EQ(count_calls(program_for(text, {.dims = {{"Q", {1, 40}}}}), "attention"), 1);
    for (const std::int64_t queries : {1, 40}) {
      const Feeds feeds{{"q", Tensor(DType::float32, {queries, 4})},
                        {"k", random_floats({4, kKeys})},
                        {"v", floats({kKeys, 4}, std::vector<double>(kKeys * 4, 1))}};
      EXPECT_EQ(run(text, feeds)[0].tensor().to_doubles(),
                std::vector<double>(queries * 4, kKeys * weight));
    }
  }
}

TEST(SpelledOutAttention, StaysApartWhereItsWeightsAreWanted) {
  const Program program = program_for(R"(g (float[2, 3, 3] x) => (y, weights) {
    scores = MatMul(x, x) weights = Softmax(scores) y = MatMul(weights, x)
  })");
  EXPECT_EQ(count_calls(program, "attention"), 0);
}

}  // namespace
}  // namespace nnc::test
