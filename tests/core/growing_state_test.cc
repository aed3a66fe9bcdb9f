#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "interpreter/runner.h"
#include "tests/support/allocations.h"
#include "tests/support/decoder.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

const Options kCarriesCache{
    .dims = {{"P", {0, 6}}},
    .states = {{"past.key", "present.key"}, {"past.value", "present.value"}}};

std::shared_ptr<const Session> session_of(const std::string& text, const Options& options) {
  return std::make_shared<const Session>(parse_model(text), options);
}

Feeds tokens_after(std::int64_t past, const std::vector<double>& tokens) {
  const std::int64_t count = std::ssize(tokens);
  return {{"tokens", floats({1, count}, tokens)},
          {"mask", floats({1, past + count}, std::vector<double>(past + count, 1))}};
}

double total_of(Runner& runner, const Feeds& feeds) {
  return runner.step(feeds)[0].tensor().to_doubles().at(0);
}

TEST(GrowingState, TakesAPromptAndThenSingleTokensWithOneProgram) {
  const auto session = session_of(kDecoder, kCarriesCache);
  Runner runner(session);
  EXPECT_EQ(total_of(runner, tokens_after(0, {1, 2})), 33);
  EXPECT_EQ(total_of(runner, tokens_after(2, {3})), 66);
  const std::size_t programs = session->programs().size();
  EXPECT_EQ(total_of(runner, tokens_after(3, {4})), 110);
  const Feeds last = tokens_after(4, {5});
  EXPECT_EQ(count_allocations([&] { runner.step(last); }), 0);
  EXPECT_EQ(session->programs().size(), programs);
  EXPECT_TRUE(runner.program().signature.growths[0].appends);
  EXPECT_TRUE(matches(runner.read(1), floats({1, 2, 5, 1}, {1, 2, 3, 4, 5, 10, 20, 30, 40, 50})));
}

TEST(GrowingState, AFailedRunLeavesItAsItWas) {
  Runner runner(session_of(kDecoder, kCarriesCache));
  runner.step(tokens_after(0, {1, 1, 1, 1}));
  EXPECT_THAT(error_of([&] { runner.step(tokens_after(4, {9})); }), HasSubstr("out of range"));
  EXPECT_THAT(error_of([&] {
                runner.step(tokens_after(4, {2, 2, 2}));
              }),
              HasSubstr("'past.key' would grow past its bound, which is --dim P=0..6"));
  EXPECT_NE(error_of([&] { runner.step(tokens_after(2, {1})); }), "no error");
  Feeds with_state = tokens_after(1, {9});
  with_state["past.key"] = with_state["past.value"] = floats({1, 2, 1, 1}, {7, 7});
  EXPECT_THAT(error_of([&] { runner.step(with_state); }), HasSubstr("out of range"));
  EXPECT_EQ(total_of(runner, tokens_after(4, {2, 3})), 99);
}

TEST(GrowingState, IsSavedRestoredAndReset) {
  Runner runner(session_of(kDecoder, kCarriesCache));
  const std::vector<Data>& results = runner.run(tokens_after(0, {1, 2}));
  Feeds restoring = tokens_after(2, {4});
  restoring["past.key"] = results[1].tensor().clone();
  const Tensor values = results[2].tensor().clone();
  runner.step(tokens_after(2, {3}));
  EXPECT_THAT(error_of([&] { runner.step(restoring); }), HasSubstr("give them all"));
  restoring["past.value"] = values;
  EXPECT_EQ(total_of(runner, restoring), 77);
  EXPECT_EQ(total_of(runner, tokens_after(3, {1})), 88);

  const Feeds pair = {{"tokens", floats({2, 1}, {1, 2})}, {"mask", floats({2, 1}, {1, 1})}};
  EXPECT_NE(error_of([&] { runner.step(pair); }), "no error");
  runner.reset();
  EXPECT_TRUE(matches(runner.step(pair)[0], floats({2}, {11, 22})));
}

TEST(GrowingState, AMaskThatOnlySeemedToFollowItStillBroadcasts) {
  Runner runner(session_of(kDecoder, kCarriesCache));
  const Feeds one = tokens_after(0, {1});
  for (const int total : {11, 22, 33}) EXPECT_EQ(total_of(runner, one), total);
}

TEST(GrowingState, AMissingBoundSaysWhatToAdd) {
  const Options unbounded{.states = kCarriesCache.states};
  Runner runner(session_of(kDecoder, unbounded));
  Feeds feeds = tokens_after(0, {1});
  EXPECT_THAT(error_of([&] { runner.step(feeds); }), HasSubstr("--dim P=0..N"));
  feeds["past.key"] = feeds["past.value"] = floats({1, 2, 0, 1}, {});
  EXPECT_THAT(error_of([&] { runner.step(feeds); }), HasSubstr("--dim P=0..N"));
  const auto model = parse_model(kDecoder);
  EXPECT_THAT(error_of([&] { specialize(*model, unbounded); }), HasSubstr("--dim P=0..N"));
  EXPECT_THAT(error_of([&] { specialize(*model, kCarriesCache); }), HasSubstr("--dim B=N"));
}

TEST(GrowingState, AMaskThatOnlyCountsThePositionsNeedsNoBound) {
  const auto model = parse_model(R"(
    g (float[1, 1, 8] x, int32[1, T] mask, float[1, 1, P, 8] past) => (y, present)
      <int32 one = {1}, int64[1] across = {1}> {
      sum = ReduceSum(mask, across)  last = Sub(sum, one)
      size = Size(mask)  total = Cast<to = 6>(size)
      y, present, values = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
          x, x, x, past, past, last, total)
    })");
  const Graph graph =
      specialize(*model, {.dims = {{"P", {0, 6}}}, .states = {{"past", "present"}}});
  EXPECT_EQ(graph.inputs[1]->type.shape[1].range().max, 7);
}

TEST(GrowingState, ABatchFromZeroUpIsStillFixedState) {
  Runner runner(session_of("g (float[B] x, float[B] h) => (float[B] next) { next = Add(x, h) }",
                           {.dims = {{"B", {0, 4}}}, .states = {{"h", "next"}}}));
  runner.run({{"x", floats({2}, {1, 2})}});
  EXPECT_TRUE(matches(runner.run({{"x", floats({2}, {1, 2})}})[0], floats({2}, {2, 4})));
}

TEST(GrowingState, WhatIsHandedOnBesideItIsNotCopied) {
  Runner runner(session_of(
      R"(
    g (float[P] past, float[2] heard) => (float[] present, float[] still_heard) {
      present = Concat<axis = 0>(past, heard)
      still_heard = Identity(heard)
    })",
      {.dims = {{"P", {0, 6}}}, .states = {{"past", "present"}, {"heard", "still_heard"}}}));
  Tensor heard = floats({2}, {1, 2});
  const std::byte* const kept = runner.run({{"heard", heard}})[1].tensor().data();
  heard.as<float>()[0] = 9;
  EXPECT_EQ(runner.run({})[1].tensor().data(), kept);
  EXPECT_TRUE(matches(runner.run({})[0], floats({6}, {1, 2, 1, 2, 1, 2})));
  runner.reset();
  EXPECT_TRUE(matches(runner.run({})[1], floats({2}, {0, 0})));
}

TEST(GrowingState, AMergedDecoderKeepsWhatItsFirstCallHeard) {
  const auto model = parse_model(R"(
    g (float[1, 2] sound, float[1, P] past, float[1, S] heard, bool later) => (present, now_heard) {
      present, now_heard = If(later) <
        then_branch = a () => (longer, nothing) {
          longer = Concat<axis = 1>(past, heard)  nothing = Constant<value = float[0, 1] {}>() },
        else_branch = b () => (first, fresh) { first = Identity(sound)  fresh = Neg(sound) }>
    })");
  for (const Range& heard : {Range{2, 2}, Range{0, 5}}) {
    Runner runner(std::make_shared<const Session>(
        model, Options{.dims = {{"P", {0, 6}}, {"S", heard}},
                       .states = {{"past", "present"}, {"heard", "now_heard"}}}));
    for (const double later : {0, 1, 1}) {
      runner.run({{"sound", floats({1, 2}, {1 + later, 2})},
                  {"later", Tensor::scalar(DType::boolean, later)}});
    }
    EXPECT_TRUE(matches(runner.results()[0], floats({1, 6}, {1, 2, -1, -2, -1, -2})));
    EXPECT_TRUE(matches(runner.results()[1], floats({1, 2}, {-1, -2})));
  }
}

TEST(GrowingState, PromptsOfManyLengthsShareAProgram) {
  Runner runner(session_of(kDecoder, kCarriesCache));
  for (const int length : {2, 3, 4, 5}) {
    runner.reset();
    EXPECT_EQ(total_of(runner, tokens_after(0, std::vector<double>(length, 1))), 11 * length);
    EXPECT_EQ(runner.program().grows, length > 3);
    EXPECT_EQ(total_of(runner, tokens_after(length, {2})), 11 * length + 22);
  }
}

TEST(GrowingState, ARefusedNanDoesNotLinger) {
  Options options{.refuse_nonfinite = true, .dims = {{"P", {0, 4}}}, .states = {{"past", "all"}}};
  Runner runner(session_of(
      "g (float[n] x, float[P] past) => (float[] all) { all = Concat<axis = 0>(past, x) }",
      options));
  EXPECT_THAT(error_of([&] { runner.run({{"x", floats({2}, {1, NAN})}}); }), HasSubstr("NaN"));
  EXPECT_TRUE(matches(runner.run({{"x", floats({1}, {3})}})[0], floats({1}, {3})));
}

// Each computes `a_next` and `b_next` from `x`, `a` and `b`.
constexpr const char* kWaysToGrow[] = {
    "a_next = Concat<axis = 1>(a, x, x)  b_next = Concat<axis = 1>(x, b, x)",
    "a_next = Concat<axis = 1>(b, x)  b_next = Concat<axis = 1>(a, y)",
    "a_next = Concat<axis = 1>(a, x)  b_next = Identity(a_next)",
    "a_next = Concat<axis = 1>(a, x)  b_next = Concat<axis = 1>(a, y)",
    "c = Concat<axis = 1>(a, x)  a_next = Neg(c)  b_next = Concat<axis = 1>(b, y)",
    R"(c = Concat<axis = 1>(a, x)  a_next = Slice(c, window, far, one)
       d = Concat<axis = 1>(b, y)  b_next = Slice(d, window, far, one))",
    R"(c = Slice(a, zero, last, one)  a_next = Concat<axis = 1>(c, x, x)
       d = Slice(b, zero, last, one)  b_next = Concat<axis = 1>(d, y, x))",
    R"(k, v = Split<num_outputs = 2>(a)  xk, xv = Split<num_outputs = 2>(x)
       keys = Concat<axis = 1>(k, xk)  values = Concat<axis = 1>(v, xv)
       a_next = Concat<axis = 0>(keys, keys)  b_next = Concat<axis = 0>(values, keys))",
};

// These only append, however they spell it.
constexpr const char* kWaysToAppend[] = {
    R"(c = Transpose<perm = [2, 0, 1]>(a)  d = Transpose<perm = [2, 0, 1]>(x)
       e = Concat<axis = 2>(c, d)  a_next = Transpose<perm = [1, 2, 0]>(e)
       b_next = Concat<axis = 1>(b, y))",
    R"(k, v = Split<num_outputs = 2>(a)  xk, xv = Split<num_outputs = 2>(x)
       keys = Concat<axis = 1>(k, xk)  values = Concat<axis = 1>(v, xv)
       a_next = Concat<axis = 0>(keys, values)  b_next = Concat<axis = 1>(b, y))",
    R"(c = Unsqueeze(a, one)  d = Unsqueeze(x, one)  e = Concat<axis = 2>(c, d)
       a_next = Squeeze(e, one)  b_next = Concat<axis = 1>(b, y))",
};

TEST(GrowingState, EveryWayToGrowGivesWhatFeedingItBackDoes) {
  std::mt19937 random(1);
  std::vector<const char*> bodies(std::begin(kWaysToGrow), std::end(kWaysToGrow));
  bodies.insert(bodies.end(), std::begin(kWaysToAppend), std::end(kWaysToAppend));
  for (const char* body : bodies) {
    SCOPED_TRACE(body);
    const auto model = parse_model(fmt::format(R"(
      g (float[2, n, 3] x, int64[1] index, float[2, P, 3] a, float[2, P, 3] b)
          => (float[] a_next, float[] b_next, float[] old, float[] entry)
          <int64[1] window = {{-4}}, int64[1] far = {{99}}, int64[1] one = {{1}},
           int64[1] zero = {{0}}, int64[1] last = {{-1}}> {{
        y = Abs(x)  {}  old = Sub(a, b)  entry = Gather(a_next, index)
      }})",
                                               body));
    Runner runner(std::make_shared<const Session>(
        model, Options{.optimize = random() % 3 > 0,
                       .dims = {{"P", {0, 20}}},
                       .states = {{"a", "a_next"}, {"b", "b_next"}}}));
    Feeds state = {{"a", floats({2, 0, 3}, {})}, {"b", floats({2, 0, 3}, {})}};
    for (int step = 0; step < 4; ++step) {
      Feeds feeds = {{"x", random_floats({2, step == 0 ? 3 : 1, 3}, random())},
                     {"index", int64s({1}, {2})}};
      EXPECT_THAT(error_of([&] { runner.run(feeds); }), HasSubstr("out of range"));
      feeds["index"] = int64s({1}, {1});
      std::byte too_small[1];
      EXPECT_THAT(error_of([&] { runner.run(feeds, {{"entry", too_small}}); }), HasSubstr("needs"));

      const std::vector<Data>& actual = runner.run(feeds);
      feeds.insert(state.begin(), state.end());
      const std::vector<Data> expected = run(model, feeds);
      for (std::size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(matches(actual[i], expected[i]));
      state = {{"a", expected[0]}, {"b", expected[1]}};
    }
    if (std::ranges::count(kWaysToAppend, body) > 0) {
      EXPECT_TRUE(runner.program().signature.growths[0].appends);
    }
  }
}

}  // namespace
}  // namespace nnc::test
