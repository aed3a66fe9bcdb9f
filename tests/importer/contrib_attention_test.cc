// ONNX Runtime's operators of attention. With queries of zero, a result is the mean of the values
// that its query sees.
#include <gmock/gmock.h>

#include "interpreter/runner.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;
using Numbers = std::vector<double>;

Tensor int32s(Extents extents, const Extents& values) {
  return Tensor::from_integers(DType::int32, std::move(extents), values);
}

// ---- GroupQueryAttention, with two heads of one feature that share their keys and values

std::string grouped(const std::string& attributes = "", const std::string& past = "P") {
  return fmt::format(R"(g (float[B, S, 2] q, float[B, L, 1] v, float[B, 1, {}, 1] past,
                           int32[B] lasts, int32 total) => (first, present)
      <int64 zero = {{0}}> {{
    y, keys, present = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1 {}>(
        q, v, v, past, past, lasts, total)
    first = Gather<axis = 2>(y, zero) }})",
                     past, attributes);
}

Feeds step(const Numbers& past, const Numbers& added, const Extents& lasts, std::int64_t total) {
  const std::int64_t batch = std::ssize(lasts), steps = std::ssize(added) / batch;
  return {{"q", Tensor(DType::float32, {batch, steps, 2})},
          {"v", floats({batch, steps, 1}, added)},
          {"past", floats({batch, 1, std::ssize(past) / batch, 1}, past)},
          {"lasts", int32s({batch}, lasts)},
          {"total", int32s({}, {total})}};
}

template <class Results>
void expect_step(const Results& results, const Numbers& means, const Numbers& present) {
  EXPECT_THAT(Data(results[0]).tensor().to_doubles(),
              testing::Pointwise(testing::DoubleNear(1e-5), means));
  EXPECT_EQ(Data(results[1]).tensor().to_doubles(), present);
}

TEST(GroupQueryAttention, OneSessionServesACacheThatGrowsAndABuffer) {
  const Options symbolic{.dims = {{"P", {0, 8}}, {"S", {1, 4}}, {"L", {1, 4}}}};
  Runner runner(std::make_shared<const Session>(parse_model(grouped()), symbolic));
  expect_step(runner.run(step({}, {2, 4}, {1}, 2)), {2, 3}, {2, 4});
  expect_step(runner.run(step({2, 4}, {9}, {2}, 3)), {5}, {2, 4, 9});
  expect_step(runner.run(step({2, 4, NAN, NAN}, {9}, {2}, 3)), {5}, {2, 4, 9, 0});
  expect_step(runner.run(step({7, 7, 7, 7}, {2, 4}, {1}, 2)), {2, 3}, {2, 4, 0, 0});
  expect_step(runner.run(step({2, 4, 9}, {1, 4}, {4}, 5)), {4, 4}, {2, 4, 9, 1, 4});
}

TEST(GroupQueryAttention, AShortRowGoesOnWhereItEnded) {
  expect_step(run(grouped(), step({2, 4, 1, 99}, {9, 3}, {2, 1}, 3)), {5, 2}, {2, 4, 9, 1, 3, 0});
}

TEST(GroupQueryAttention, AWindowCountsItsOwnPositionAndASinkTakesItsShare) {
  const Feeds feeds = step({2, 4}, {9}, {2}, 3);
  expect_step(run(grouped(", local_window_size = 2"), feeds), {6.5}, {2, 4, 9});
  expect_step(run(grouped(", smooth_softmax = 1"), feeds), {3.75}, {2, 4, 9});
}

TEST(GroupQueryAttention, PaddingThatFillsAWindowGivesZero) {
  expect_step(run(grouped(", local_window_size = 2"), step({}, {2, 99, 99}, {0}, 3)), {2, 2, 0},
              {2, 99, 99});
}

TEST(GroupQueryAttention, NeedNotBeCausal) {
  expect_step(run(grouped(", causal = 0"), step({2}, {4, 9}, {2}, 3)), {5, 5}, {2, 4, 9});
}

TEST(GroupQueryAttention, WithNoKeysOfItsOwnReadsAFilledCache) {
  Feeds feeds = step({2, 4, 9}, {0, 0}, {2}, 3);
  feeds["v"] = Tensor(DType::float32, {1, 0, 1});
  expect_step(run(grouped(), feeds), {3, 5}, {2, 4, 9});
}

TEST(GroupQueryAttention, WithoutSamplesThePastsShapeSaysWhichCacheItIs) {
  const Options growing{.dims = {{"B", {1, 1}}, {"S", {1, 1}}, {"L", {1, 1}}, {"P", {0, 8}}}};
  const Options fixed{.dims = {{"B", {1, 1}}, {"S", {1, 1}}, {"L", {1, 1}}}};
  const Feeds grows = step({2, 4, 6}, {8}, {3}, 4), has_room = step({2, 4, 6}, {8}, {1}, 2);
  expect_step(run_unsampled(grouped(), grows, growing), {5}, {2, 4, 6, 8});
  expect_step(run_unsampled(grouped("", "3"), has_room, fixed), {5}, {2, 8, 0});
  EXPECT_THAT(error_of([&] { run_unsampled(grouped(), has_room, growing); }),
              HasSubstr("the total length is not that of the past and the new positions"));
  EXPECT_THAT(error_of([&] { run_unsampled(grouped("", "3"), grows, fixed); }),
              HasSubstr("exceeds that of the cache"));
}

TEST(GroupQueryAttention, RefusesLengthsThatCannotBe) {
  for (const std::int64_t last : {-1, 3}) {
    EXPECT_THAT(error_of([&] {
                  run(grouped(), step({2, 4}, {9}, {last}, 3));
                }),
                HasSubstr("a sequence's length"));
  }
  EXPECT_THAT(error_of([] { run(grouped(", kv_cache_bit_width = 8"), step({}, {1}, {0}, 1)); }),
              HasSubstr("a quantized cache is not supported"));
}

// ---- The others

TEST(RotaryEmbedding, TurnsHalvesOrNeighboursAndLeavesTheRest) {
  const auto turned = [](int interleaved) {
    // Position 1 is a quarter turn.
    return run(fmt::format(R"(g (float[1, 1, 6] x) => (y)
        <int64[1] at = {{1}}, float[2, 2] cos = {{1, 1, 0, 0}}, float[2, 2] sin = {{0, 0, 1, 1}}> {{
      y = com.microsoft.RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 4, interleaved = {}>(
          x, at, cos, sin) }})",
                           interleaved),
               {{"x", floats({1, 1, 6}, {1, 2, 3, 4, 5, 6})}})[0];
  };
  EXPECT_TRUE(matches(turned(0), floats({1, 1, 6}, {-3, -4, 1, 2, 5, 6})));
  EXPECT_TRUE(matches(turned(1), floats({1, 1, 6}, {-2, 1, -4, 3, 5, 6})));
}

// Each of the three sees the values 2, 4 and 9.
constexpr const char* kSelfAttention[] = {
    R"(y = com.microsoft.Attention<num_heads = 1, unidirectional = {}>(x, w, b, mask))",
    R"(y = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = {}>(
           zeros, x, x, b, mask))",
    R"(codes = QuantizeLinear(x, half)
       y = com.microsoft.QAttention<num_heads = 1, unidirectional = {}>(
           codes, w8, b, half, half, mask))",
};

void expect_means(const Tensor& mask, int unidirectional, const Numbers& means) {
  for (const char* node : kSelfAttention) {
    const std::string text = R"(g (float[1, 3, 1] x, int32[] mask) => (y)
        <float[1, 3] w = {0, 0, 1}, int8[1, 3] w8 = {0, 0, 2}, float[3] b = {0, 0, 0},
         float half = {0.5}, float[1, 3, 1] zeros = {0, 0, 0}> {)" +
                             fmt::format(fmt::runtime(node), unidirectional) + "}";
    const Feeds feeds = {{"x", floats({1, 3, 1}, {2, 4, 9})}, {"mask", mask}};
    EXPECT_TRUE(matches(run(text, feeds)[0], floats({1, 3, 1}, means))) << node;
  }
}

TEST(MultiHeadOperators, TakeEachFormOfMask) {
  expect_means(int32s({1}, {2}), 0, {3, 3, 3});
  expect_means(int32s({2}, {3, 1}), 0, {6.5, 6.5, 6.5});
  expect_means(int32s({1, 3}, {1, 0, 1}), 0, {5.5, 5.5, 5.5});
  expect_means(int32s({1, 3, 3}, {0, 0, 1, 0, 1, 0, 1, 0, 0}), 0, {9, 4, 2});
  expect_means(int32s({1}, {3}), 1, {2, 3, 5});
}

TEST(MultiHeadOperators, AQueryThatSeesOnlyPaddingAttendsToIt) {
  expect_means(int32s({1, 3}, {0, 0, 1}), 1, {2, 3, 9});
}

TEST(MultiHeadOperators, PaddingAsLowAsTheFutureIsLikeIt) {
  const std::string text = R"(g (float[1, 2, 1] x, int32[1, 2] mask) => (y) {
    y = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1,
                                         mask_filter_value = -3.4028234e38>(x, x, x, "", mask) })";
  const Feeds feeds = {{"x", floats({1, 2, 1}, {2, 4})}, {"mask", int32s({1, 2}, {0, 1})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({1, 2, 1}, {3, 4})));
}

TEST(MultiHeadOperators, CausalQueriesStartAtTheFirstKeyUnlessThereIsOnlyOne) {
  const auto means = [](std::int64_t queries) {
    return run(R"(g (float[1, S, 1] q) => (y) <float[1, 3, 1] v = {2, 4, 9}> {
      y = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>(q, v, v) })",
               {{"q", Tensor(DType::float32, {1, queries, 1})}})[0];
  };
  EXPECT_TRUE(matches(means(2), floats({1, 2, 1}, {2, 3})));
  EXPECT_TRUE(matches(means(1), floats({1, 1, 1}, {5})));
}

}  // namespace
}  // namespace nnc::test
