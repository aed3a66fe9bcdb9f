// Sizes that are symbols when a model is compiled, and may be 1 when it runs.
#include <gmock/gmock.h>

#include <random>

#include "core/lowering/emitter.h"
#include "interpreter/runner.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

const Tensor kTable = floats({3, 2}, {1, 2, 3, 4, 5, 6});

TEST(Stretch, IsRuledOutWhereBothSizesAreOneTogether) {
  const Dim n(Symbol{"N", {0, 1000}});
  const Dim t(Symbol{"T", {.min = 1}});
  EXPECT_TRUE(may_stretch(min(n, 1), n));
  EXPECT_FALSE(may_stretch(n, min(n, 1)));
  EXPECT_FALSE(may_stretch(2 * n, n));
  EXPECT_FALSE(may_stretch((t + 1) / 2, (t + 2) / 3));
  EXPECT_TRUE(may_stretch((t + 2) / 3, (t + 1) / 2));
  EXPECT_FALSE(may_stretch(broadcast_size(n, t), t));
  EXPECT_TRUE(is_at_most_one(min(n + 1, 5) - min(n, 5)));
  EXPECT_FALSE(is_at_most_one(min(n + 2, 5) - min(n, 5)));
}

TEST(Stretch, IsNeverMissed) {
  std::mt19937 random(1);
  const std::function<Dim(int)> draw = [&](int depth) -> Dim {
    const Dim leaves[] = {Dim(Symbol{"A", {0, 9}}), Dim(Symbol{"B", {0, 9}}), 1, 2, 3};
    if (depth == 0) return leaves[random() % std::size(leaves)];
    const Dim a = draw(depth - 1);
    const Dim b = draw(depth - 1);
    const Dim nodes[] = {a + b, a - b, a * b, a / 2, min(a, b), max(a, b), a};
    return nodes[random() % std::size(nodes)];
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Dim from = draw(2);
    const Dim to = draw(2);
    bool stretches = false;
    for (int both = 0; both < 100; ++both) {
      const auto value = [&](const Symbol& s) { return s.name == "A" ? both / 10 : both % 10; };
      stretches |= from.evaluate(value) == 1 && to.evaluate(value) >= 0 && to.evaluate(value) != 1;
    }
    EXPECT_EQ(may_stretch(from, to), stretches) << to_string(from) << " to " << to_string(to);
  }
}

class Broadcasts : public testing::TestWithParam<const char*> {};

// With known sizes, broadcasting is a matter of constant strides, which the ONNX suite checks.
TEST_P(Broadcasts, AsWithKnownSizes) {
  const std::string text = fmt::format(R"(
    g (float[A,2] a, float[B,2] b) => (float[] y)
        <int64[1] first = {{0}}, int64[1] middle = {{1}}, int64[1] last = {{-1}},
         float[2,2] w = {{1, 2, 3, 4}}, float half = {{0.5}}> {{ {} }})",
                                       GetParam());
  for (const bool optimize : {true, false}) {
    const Options options{.optimize = optimize, .dims = {{"A", {0, 3}}, {"B", {0, 3}}}};
    int accepted = 0;
    for (int sizes = 0; sizes < 16; ++sizes) {
      SCOPED_TRACE(fmt::format("A = {}, B = {}", sizes / 4, sizes % 4));
      const Feeds feeds{{"a", random_floats({sizes / 4, 2}, 1)},
                        {"b", random_floats({sizes % 4, 2}, 2)}};
      std::vector<Data> expected;
      if (error_of([&] { expected = run(text, feeds); }) != "no error") {
        EXPECT_THAT(error_of([&] { run_unsampled(text, feeds, options); }), HasSubstr("must be"));
        continue;
      }
      ++accepted;
      EXPECT_TRUE(matches(run_unsampled(text, feeds, options)[0], expected[0]));
    }
    EXPECT_GE(accepted, 7);
  }
}

INSTANTIATE_TEST_SUITE_P(
    RunTimeSizes, Broadcasts,
    testing::Values("y = Sub(a, b)", "s = Sum(a, half, b) t = Mul(s, a) y = Add(b, t)",
                    "c = Less(a, half) y = Where(c, b, half)", "s = Shape(b) y = Expand(a, s)",
                    "u = Transpose(a) v = Transpose(b) y = Max(u, v)",
                    "u = Unsqueeze(a, middle) v = Unsqueeze(b, last) y = MatMul(u, v)",
                    "y = Einsum<equation = \"ij,ij->i\">(a, b)", "y = Gemm(a, w, b)",
                    "p = MatMul(a, w) s = Add(p, b) y = Relu(s)", "y = PRelu(a, b)",
                    "y = LayerNormalization(a, b)",
                    "u = Cast<to = 10>(a) v = Cast<to = 10>(b) y = Mul(u, v)",
                    "s = ReduceL1<keepdims = 0>(b, last) y = QuantizeLinear<axis = 0>(a, s)",
                    R"(p = Unsqueeze(a, middle) q = Unsqueeze(b, last)
           u = QuantizeLinear(p, half) v = QuantizeLinear(q, half) y = MatMulInteger(u, v))"));

TEST(RunTimeSizes, APairThatDoesNotBroadcastNamesItsNode) {
  const Options options{.dims = {{"A", {1, 4}}, {"B", {1, 4}}}};
  const Feeds feeds{{"a", random_floats({2})}, {"b", random_floats({3})}};
  EXPECT_THAT(
      error_of([&] {
        run("g (float[A] a, float[B] b) => (float[] y) { y = Mul(a, b) }", feeds, options);
      }),
      HasSubstr("Mul 'y': a dimension that broadcasts in [A] and [B] is B, but must be 1 or"));
}

TEST(RunTimeSizes, TheFirstOfTheRowsThatDataSelectsBroadcasts) {
  const char* text = R"(
    g (float[3,2] x, float[3] keep) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}> {
      mask = Cast<to = 9>(keep)
      kept = Compress<axis = 0>(x, mask)
      first = Slice(kept, zero, one, zero)
      y = Sub(kept, first)
    })";
  EXPECT_TRUE(matches(run(text, {{"x", kTable}, {"keep", floats({3}, {1, 0, 1})}})[0],
                      floats({2, 2}, {0, 0, 4, 4})));
  EXPECT_TRUE(
      matches(run(text, {{"x", kTable}, {"keep", floats({3}, {0, 0, 0})}})[0], floats({0, 2}, {})));
}

TEST(RunTimeSizes, ARowThatAnInputSelectsBroadcasts) {
  const char* text = R"(
    g (float[3,2] table, int64[1] p) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}> {
      end = Add(p, one)
      row = Slice(table, p, end, zero)
      y = Sub(table, row)
    })";
  EXPECT_TRUE(matches(run_unsampled(text, {{"table", kTable}, {"p", int64s({1}, {1})}})[0],
                      floats({3, 2}, {-2, -2, 0, 0, 2, 2})));
  EXPECT_THAT(error_of([&] {
                run_unsampled(text, {{"table", kTable}, {"p", int64s({1}, {3})}});
              }),
              HasSubstr("must be 1 or 3"));
}

std::string adding_rows(const std::string& inputs, const std::string& count) {
  return "g (" + inputs +
         R"() => (float[] y, float[] all) <int64[1] zero = {0}, int64[1] one = {1}> {
      )" +
         count + R"(
      y, all = Loop(n, "", h) <body = body (int64 i, bool c, float[] s) => (bool more, float[] t, float[] scanned) {
        more = Identity(c)
        start = Unsqueeze(i, zero)
        end = Add(start, one)
        row = Slice(x, start, end, zero)
        t = Add(s, row)
        scanned = Neg(t)
      }>
    })";
}

TEST(RunTimeSizes, ALoopAddsOneRowATripToAStateOfAnyBatch) {
  for (const std::string batch : {"1", "2", "N"}) {
    const std::int64_t rows = batch == "1" ? 1 : 2;
    const Tensor sums = rows == 1 ? floats({1, 2}, {9, 12}) : floats({2, 2}, {9, 12, 9, 12});
    Options options{.dims = {{"trips", {0, 9}}}};
    if (batch == "N") options.dims["N"] = {1, 4};
    Feeds feeds{{"x", kTable}, {"h", Tensor(DType::float32, {rows, 2})}, {"n", int64s({}, {3})}};
    const std::string counted = adding_rows("float[3,2] x, int64 n, float[" + batch + ",2] h", "");
    EXPECT_TRUE(matches(run(counted, feeds, options)[0], sums));
    EXPECT_TRUE(matches(run_unsampled(counted, feeds, options)[0], sums));

    feeds.erase("n");
    options.dims.erase("trips");
    options.dims["T"] = {1, 100};
    options.limits.max_unroll = 1;
    const std::string whole =
        adding_rows("float[T,2] x, float[" + batch + ",2] h", "n = Shape<end = 1>(x)");
    EXPECT_TRUE(matches(run(whole, feeds, options)[0], sums));
    EXPECT_TRUE(matches(run_unsampled(whole, feeds, options)[0], sums));
  }
}

TEST(RunTimeSizes, ACarriedSizeThatStretchesIsSpecializedForOrAnError) {
  const char* text = R"(
    g (float[A] a, float[B] b, int64 n) => (float[] y) {
      y = Loop(n, "", a) <body = body (int64 i, bool c, float[] s) => (bool more, float[] t) {
        more = Identity(c)
        t = Add(s, b)
      }>
    })";
  const Options options{.dims = {{"A", {1, 4}}, {"B", {1, 4}}}};
  const Feeds stays{{"a", floats({2}, {1, 2})}, {"b", floats({1}, {10})}, {"n", int64s({}, {2})}};
  const Feeds grows{{"b", floats({2}, {1, 2})}, {"a", floats({1}, {10})}, {"n", int64s({}, {2})}};
  EXPECT_TRUE(matches(run_unsampled(text, stays, options)[0], floats({2}, {21, 22})));
  EXPECT_TRUE(matches(run(text, grows, options)[0], floats({2}, {12, 14})));
  EXPECT_THAT(error_of([&] { run_unsampled(text, grows, options); }),
              HasSubstr("every iteration must share"));
}

TEST(RunTimeSizes, WorkThatLeavesALoopIsCheckedFirst) {
  const char* text = R"(
    g (float[A] a, float[B] b) => (float[] y) <int64 n = {2}> {
      y = Loop(n, "") <body = body (int64 i, bool c) => (bool more, float[] t) {
        more = Identity(c)
        t = Add(a, b)
      }>
    })";
  const Options options{.dims = {{"A", {1, 4}}, {"B", {1, 4}}}};
  const Program program = compile(*parse_model(text), {KernelSet::portable(), options});
  EXPECT_TRUE(std::holds_alternative<Check>(program.steps.front().action));
}

TEST(RunTimeSizes, AnOutputKeepsASqueezedAxisThatOnlyItsCallerWouldMiss) {
  const auto model = [](const char* rest) {
    return fmt::format(
        "g (float[B,1] x) => (float[] y) <float two = {{2}}> {{ s = Squeeze(x) {} }}", rest);
  };
  const Options options{.dims = {{"B", {1, 4}}}};
  const Feeds one{{"x", floats({1, 1}, {-3})}};
  EXPECT_TRUE(matches(run_unsampled(model("a = Abs(s) y = Mul(a, two)"), one, options)[0],
                      floats({1}, {6})));
  for (const char* rest : {"a = Abs(s) n = Shape(a) y = Cast<to = 1>(n)", "y = Add(s, x)"}) {
    EXPECT_THAT(error_of([&] { run_unsampled(model(rest), one, options); }),
                HasSubstr("Squeeze 's': without `axes`, its rank depends on whether B is 1"));
  }
}

TEST(RunTimeSizes, ARankThatDataDecidesIsSpecializedForOrRefused) {
  const char* text = "g (float[3] x) => (int64[] y) { hits = NonZero(x) y = Squeeze(hits) }";
  Runner runner(std::make_shared<Session>(parse_model(text), Options{}));
  EXPECT_TRUE(matches(runner.run({{"x", floats({3}, {1, 0, 1})}})[0], int64s({2}, {0, 2})));
  EXPECT_TRUE(matches(runner.run({{"x", floats({3}, {0, 1, 0})}})[0], int64s({}, {1})));
  EXPECT_TRUE(matches(runner.run({{"x", floats({3}, {0, 0, 0})}})[0], int64s({0}, {})));
  const Feeds two{{"x", floats({3}, {1, 1, 0})}};
  EXPECT_THAT(error_of([&] { run_unsampled(text, two); }),
              HasSubstr("Squeeze 'y': without `axes`, its rank depends on whether NonZero is 1"));
  EXPECT_TRUE(
      matches(run_unsampled(text, two, {.dims = {{"NonZero", {2, 3}}}})[0], int64s({2}, {0, 1})));
}

TEST(RunTimeSizes, OneSelectedElementIsAConditionOrAnIndex) {
  const char* text = R"(
    g (float[3,2] table, float[3] x) => (float[] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] flat = {-1}, int64[1] three = {3}> {
      hits = NonZero(x)
      list = Reshape(hits, flat)
      first = Slice(list, zero, one)
      is_later = Less(zero, first)
      rows = Slice(table, first, three, zero)
      y = If(is_later) <then_branch = yes () => (float[] a) { a = Neg(rows) },
                        else_branch = no () => (float[] b) { b = Identity(rows) }>
    })";
  const Feeds feeds{{"table", kTable}, {"x", floats({3}, {0, 0, 1})}};
  EXPECT_TRUE(matches(run(text, feeds)[0], floats({1, 2}, {-5, -6})));
  EXPECT_TRUE(matches(run_unsampled(text, feeds)[0], floats({1, 2}, {-5, -6})));
}

TEST(RunTimeSizes, ARowThatDataSelectsMeetsEveryStepOfAStream) {
  const char* text = R"(
    g (float[T,2] x, float[3,2] table, float[3] keep) => (float[] y) {
      mask = Cast<to = 9>(keep)
      row = Compress<axis = 0>(table, mask)
      y = Add(x, row)
    })";
  const Options options{.stream = Options::Stream{"T", 2}};
  Feeds feeds{
      {"x", floats({2, 2}, {0, 0, 10, 10})}, {"table", kTable}, {"keep", floats({3}, {0, 1, 0})}};
  EXPECT_TRUE(matches(run(text, feeds, options)[0], floats({2, 2}, {3, 4, 13, 14})));
  // Two rows would fit this call, but not the sequence.
  feeds["keep"] = floats({3}, {1, 1, 0});
  EXPECT_THAT(error_of([&] { run(text, feeds, options); }), HasSubstr("must be 1 or T"));
}

TEST(RunTimeSizes, ARowThatAnInputSelectsMeetsEveryStepOfAStream) {
  const char* text = R"(
    g (float[T,2] x, float[3,2] table, int64[1] p) => (float[] y)
        <int64[1] zero = {0}, int64[1] one = {1}> {
      end = Add(p, one)
      row = Slice(table, p, end, zero)
      y = Add(x, row)
    })";
  const Feeds feeds{
      {"x", floats({2, 2}, {0, 0, 10, 10})}, {"table", kTable}, {"p", int64s({1}, {1})}};
  EXPECT_TRUE(matches(run(text, feeds, {.stream = Options::Stream{"T", 2}})[0],
                      floats({2, 2}, {3, 4, 13, 14})));
}

TEST(RunTimeSizes, AffineGridTakesOneImage) {
  const char* text =
      "g (float[1,2,3] t) => (float[] y) <int64[4] size = {1, 1, 1, 2}> { y = AffineGrid(t, size) "
      "}";
  EXPECT_TRUE(matches(run(text, {{"t", floats({1, 2, 3}, {2, 0, 1, 0, 1, 3})}})[0],
                      floats({1, 1, 2, 2}, {0, 3, 2, 3})));
}

}  // namespace
}  // namespace nnc::test
