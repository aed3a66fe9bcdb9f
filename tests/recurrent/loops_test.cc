// Loop and Scan: what they compute, and whether they stay loops.
#include <algorithm>

#include "tests/recurrent/support.h"

namespace nnc::test {
namespace {

Tensor truth(bool value) { return Tensor::scalar(DType::boolean, value); }
Tensor count_of(std::int64_t value) { return int64s({}, {value}); }

// Doubles x while it stays below 10, at most n times.
constexpr char kDoubling[] = R"(g (int64 n, bool go, float[1] x) => (float[] last, float[] all) {
  last, all = Loop(n, go, x) <body = b (int64 i, bool c, float[1] v) => (bool more, float[] w, float[] w) {
    w = Add(v, v)
    ten = Constant<value_float = 10.0>()
    more = Less(w, ten)
  }>
})";

Feeds doubling(std::int64_t most, bool go) {
  return {{"n", count_of(most)}, {"go", truth(go)}, {"x", floats({1}, {1})}};
}

TEST(Loop, EndsByCountOrCondition) {
  for (const Options& options : {Options{}, Options{.dims = {{"trips", {0, 8}}}}}) {
    const auto results = [&](std::int64_t most, bool go) {
      return run(kDoubling, doubling(most, go), options);
    };
    EXPECT_TRUE(all_match(results(2, true), {floats({1}, {4}), floats({2, 1}, {2, 4})}));
    EXPECT_TRUE(
        all_match(results(INT64_MAX, true), {floats({1}, {16}), floats({4, 1}, {2, 4, 8, 16})}));
    EXPECT_TRUE(all_match(results(5, false), {floats({1}, {1}), floats({0, 1}, {})}));
    EXPECT_TRUE(all_match(results(-1, true), {floats({1}, {1}), floats({0, 1}, {})}));
  }
}

TEST(Loop, WithoutTripsScansNothingOfASizeThatDataWouldDecide) {
  const auto y = run(R"(g (float[3] x) => (y) <int64 never = {0}> {
    y = Loop(never, "") <body = b (i, go) => (go, found) { found = NonZero(x) }>
  })",
                     {{"x", floats({3}, {1, 0, 1})}});
  EXPECT_EQ(to_string(y[0].tensor()), "int64[0, 1, 0]");
}

TEST(Loop, NeedsABoundToScanWithoutSamples) {
  EXPECT_MENTIONS(error_of([] { optimized(kDoubling); }), "--dim trips=0..N");
  EXPECT_EQ(count_nodes(optimized(kDoubling, {.dims = {{"trips", {0, 8}}}}), OpKind::Loop), 1);
  EXPECT_MENTIONS(error_of([] {
                    run(kDoubling, doubling(9, true), {.dims = {{"trips", {0, 3}}}});
                  }),
                  "more than 3 iterations");
}

TEST(Loop, StopsAtTheIterationLimit) {
  Feeds feeds = doubling(INT64_MAX, true);
  feeds["x"] = floats({1}, {0});
  EXPECT_MENTIONS(error_of([&] { run(kDoubling, feeds, {.limits = {.max_iterations = 50}}); }),
                  "--max-iterations");
}

TEST(Loop, NestedLoopsShareTheIterationLimit) {
  const char* text = R"(g (int64 n, float[1] x) => (float[] y) {
    y = Loop(n, "", x) <body = outer (i, go, a) => (go, b) {
      b = Loop(n, "", a) <body = inner (j, on, c) => (on, d) { d = Add(c, x) }>
    }>
  })";
  const Feeds feeds{{"n", int64s({}, {8})}, {"x", floats({1}, {1})}};
  EXPECT_TRUE(matches(run(text, feeds, {.limits = {.max_iterations = 64}})[0], floats({1}, {65})));
  EXPECT_MENTIONS(error_of([&] { run(text, feeds, {.limits = {.max_iterations = 63}}); }),
                  "nested loops run more than 63 iterations");
}

TEST(Loop, CarriesValuesThatSwap) {
  const char* text =
      R"(g (int64 n, float[2] a, float[2] b, float[2, 2] m) => (float[] p, float[] q, float[] t) {
    p, q, t = Loop(n, "", a, b, m) <body = s (int64 i, bool c, float[] u, float[] v, float[] w)
        => (bool c, float[] v, float[] sum, float[] turned) {
      sum = Add(u, v)
      turned = Transpose(w)
    }>
  })";
  const Feeds feeds{{"n", count_of(5)},
                    {"a", floats({2}, {0, 2})},
                    {"b", floats({2}, {1, 1})},
                    {"m", floats({2, 2}, {1, 2, 3, 4})}};
  EXPECT_TRUE(all_match(run(text, feeds), {floats({2}, {5, 11}), floats({2}, {8, 18}),
                                           floats({2, 2}, {1, 3, 2, 4})}));
  EXPECT_EQ(count_nodes(optimized(text), OpKind::Loop), 1);
}

TEST(Loop, UnrollsWhereShapesGrow) {
  const char* text = R"(g (int64 n, float[1] x) => (float[] y) {
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[] v) => (bool c, float[] w) {
      w = Concat<axis = 0>(v, x)
    }>
  })";
  const Feeds feeds{{"n", count_of(2)}, {"x", floats({1}, {7})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({3}, {7, 7, 7})));
  EXPECT_MENTIONS(error_of([&] { optimized(text); }), "--freeze n=");
  EXPECT_MENTIONS(error_of([&] { run(text, feeds, {.limits = {.max_unroll = 1}}); }),
                  "--max-unroll");
}

constexpr char kNested[] = R"(g (int64 n, float[2] x, int64 k) => (float[] y) {
  y = Loop(n, "", x) <body = outer (int64 i, bool c, float[] u) => (bool c, float[] inner_sum) {
    inner_sum = Loop(i, "", u) <body = inner (int64 j, bool d, float[] v) => (bool d, float[] w) {
      square = Mul(x, x)
      picked = Gather(square, k)
      w = Add(v, picked)
    }>
  }>
})";

TEST(Loop, NestsAndCaptures) {
  const Feeds feeds{{"n", count_of(4)}, {"x", floats({2}, {1, 2})}, {"k", count_of(1)}};
  EXPECT_TRUE(matches(run(kNested, feeds)[0], floats({2}, {25, 26})));
}

TEST(Loop, HoistsOnlyWhatCannotFail) {
  const Graph graph = optimized(kNested);
  for (const auto& node : graph.nodes()) {
    if (const auto* loop = node->op.as<Loop>()) {
      EXPECT_EQ(count_nodes(*loop->body, OpKind::Gather), 1);
    }
  }
  EXPECT_TRUE(std::ranges::any_of(graph.nodes(), [](const auto& node) {
    return node->op.template as<Elementwise>() &&
           node->op.template as<Elementwise>()->function == Fn::Prod;
  }));
  Feeds feeds{{"n", count_of(0)}, {"x", floats({2}, {1, 2})}, {"k", count_of(9)}};
  EXPECT_TRUE(matches(run(kNested, feeds)[0], floats({2}, {1, 2})));
  feeds["n"] = count_of(2);
  EXPECT_MENTIONS(error_of([&] { run(kNested, feeds); }), "Gather");
}

constexpr char kRunningSum[] =
    R"(<body = b (float[] s, float[] e) => (float[] t, float[] t) { t = Add(s, e) })";

TEST(Scan, FollowsAxesAndDirections) {
  const std::string text =
      fmt::format(R"(g (float[2] start, float[2, T] x) => (float[] sum, float[] y) {{
    sum, y = Scan(start, x) {}, num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [1],
                            scan_input_directions = [1], scan_output_directions = [1]>
  }})",
                  kRunningSum);
  Feeds feeds{{"start", floats({2}, {0, 100})}, {"x", floats({2, 3}, {1, 2, 3, 4, 5, 6})}};
  const std::vector<Data> expected{floats({2}, {6, 115}), floats({2, 3}, {6, 5, 3, 115, 111, 106})};
  EXPECT_TRUE(all_match(run(text, feeds), expected));
  EXPECT_TRUE(all_match(run(text, feeds, {.dims = {{"T", {1, 8}}}}), expected));
  EXPECT_EQ(count_nodes(optimized(text), OpKind::Loop), 1);
  feeds["x"] = floats({2, 0}, {});
  EXPECT_TRUE(all_match(run(text, feeds), {feeds["start"], feeds["x"]}));
}

TEST(Scan, TakesABatchWithLengthsInOpset8) {
  const std::string text = fmt::format(
      R"(g (int64[2] n, float[2, 1] start, float[2, 3, 1] x) => (float[] sum, float[] y) {{
    sum, y = Scan(n, start, x) {}, num_scan_inputs = 1, directions = [1]>
  }})",
      kRunningSum);
  const Feeds feeds{{"n", int64s({2}, {3, 2})},
                    {"start", floats({2, 1}, {0, 10})},
                    {"x", floats({2, 3, 1}, {1, 2, 3, 4, 5, 6})}};
  EXPECT_TRUE(all_match(run(with_opset(8, text), feeds),
                        {floats({2, 1}, {6, 19}), floats({2, 3, 1}, {3, 5, 6, 15, 19, 0})}));
}

}  // namespace
}  // namespace nnc::test
