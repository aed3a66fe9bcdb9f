// Many streams in one call: each gets what it would alone, whatever the others do.
#include <random>

#include "tests/streams/server.h"
#include "tests/support/allocations.h"

namespace nnc::test {
namespace {

// As an exporter writes it for a batch of 1.
constexpr char kSmoother[] = R"(g (float[1,4] x, float[1,2] h) => (y, next)
    <float[4,2] w = {1, -2, 3, 0.5, -1, 2, 0.25, 1}, int64[1] flat = {2}> {
  drive = MatMul(x, w)
  sum = Add(drive, h)
  next = Tanh(sum)
  row = Reshape(next, flat)
  y = ReduceSum(row)
})";

Server smoothers(int streams, Options options = {}) {
  options.states = {{"h", "next"}};
  return {parse_model(kSmoother), options, streams};
}

Feeds frame(unsigned seed) { return {{"x", random_floats({1, 4}, seed)}}; }

int count_loops(const Program& program) {
  int loops = 0;
  for_each_step(program.steps,
                [&](const Step& step) { loops += std::holds_alternative<Repeat>(step.action); });
  return loops;
}

TEST(Batch, StreamsSkipTicksAndResetOnTheirOwn) {
  Server server = smoothers(5);
  std::mt19937 random(1);
  for (int tick = 0; tick < 40; ++tick) {
    std::map<int, Feeds> call;
    for (int stream = 0; stream < 5; ++stream) {
      if (random() % 3 != 0) call[stream] = frame(random());
      if (random() % 9 != 0) continue;
      server.runners[stream].reset();
      server.twins[stream].reset();
    }
    ASSERT_TRUE(server.agrees(call)) << "at tick " << tick;
    EXPECT_EQ(server.went_together(), call.size() > 1);
  }
  EXPECT_EQ(count_loops(*server.runners[0].program().stacked), 0);
}

TEST(Batch, AStreamMayRunAloneBetweenCalls) {
  Server server = smoothers(2);
  EXPECT_TRUE(server.agrees({{0, frame(1)}, {1, frame(2)}}));
  server.runners[1].run(frame(3));
  server.twins[1].run(frame(3));
  EXPECT_TRUE(server.agrees({{0, frame(4)}, {1, frame(5)}}));
}

TEST(Batch, AFailedCallNamesItsStreamAndChangesNoState) {
  Server server = smoothers(3, {.refuse_nonfinite = true});
  EXPECT_TRUE(server.agrees({{0, frame(1)}, {1, frame(2)}, {2, frame(3)}}));
  const Feeds broken = {{"x", floats({1, 4}, {0, NAN, 0, 0})}};
  const Feeds misshapen = {{"x", random_floats({1, 5})}};
  for (const Feeds& bad : {broken, misshapen}) {
    const std::map<int, Feeds> call = {{0, frame(4)}, {1, frame(5)}, {2, bad}};
    const std::string error = error_of([&] { server.batch->run(server.turns_for(call)); });
    EXPECT_TRUE(error.starts_with("stream 2: ") && error.find("'x'") != error.npos) << error;
    EXPECT_EQ(server.batch->failed_stream(), 2);
  }
  EXPECT_TRUE(server.agrees({{0, frame(6)}, {1, frame(7)}, {2, frame(8)}}));
  EXPECT_EQ(server.batch->failed_stream(), -1);
}

TEST(Batch, RefusesTooManyStreamsOneTwiceAndAStranger) {
  Server server = smoothers(2), other = smoothers(2);
  const Feeds feeds = frame(1);
  const Turn own{&server.runners[0], &feeds}, stranger{&other.runners[0], &feeds};
  const auto error_for = [&](const std::vector<Turn>& turns) {
    return error_of([&] { server.batch->run(turns); });
  };
  EXPECT_EQ(error_for({own, own, own}),
            "a call has 3 streams, and the most is 2; raise it with --streams");
  EXPECT_EQ(error_for({own, own}), "stream 1: it is in this call already, as stream 0");
  EXPECT_EQ(error_for({own, stranger}), "stream 1: it is of another model than the batch");
}

TEST(Batch, ARepeatedCallAllocatesNothing) {
  Server server = smoothers(3);
  const std::map<int, Feeds> call = {{0, frame(1)}, {1, frame(2)}, {2, frame(3)}};
  const std::vector<Turn> turns = server.turns_for(call);
  for (int warm_up = 0; warm_up < 3; ++warm_up) server.batch->run(turns);
  EXPECT_EQ(count_allocations([&] { server.batch->run(turns); }), 0);
  EXPECT_EQ(count_allocations([&] { server.batch->run(std::span(turns).first(2)); }), 0);
}

TEST(Batch, StreamsOfOtherShapesGoWithTheirLike) {
  const char* text = "g (float[T] x) => (y) { y = Softmax(x) }";
  for (const Options& options : {Options{}, Options{.dims = {{"T", {1, 9}}}}}) {
    Server server(parse_model(text), options, 5);
    std::map<int, Feeds> call;
    for (int stream = 0; const int length : {3, 7, 3, 2, 7}) {
      call[stream] = {{"x", random_floats({length}, stream)}};
      ++stream;
    }
    EXPECT_TRUE(server.agrees(call));
    EXPECT_TRUE(server.went_together());
  }
}

TEST(Batch, EachStreamTakesItsOwnBranch) {
  Server server(parse_model(R"(g (float[3] x, bool c) => (y) {
    y = If(c) <then_branch = a () => (u) { u = Exp(x) }, else_branch = b () => (v) { v = Neg(x) }>
  })"),
                {}, 3);
  for (int choices = 0; choices < 8; ++choices) {
    std::map<int, Feeds> call;
    for (int stream = 0; stream < 3; ++stream) {
      call[stream] = {{"x", random_floats({3}, stream)},
                      {"c", Tensor::scalar(DType::boolean, choices >> stream & 1)}};
    }
    EXPECT_TRUE(server.agrees(call)) << choices;
    EXPECT_TRUE(server.went_together());
  }
}

TEST(Batch, ADynamicQuantizationHasAScaleForEachStream) {
  Server server(parse_model(R"(g (float[1,4] x) => (y)
      <int8[4,2] w = {1, -2, 3, 5, -100, 2, 25, 1}, float step = {0.5}> {
    q, scale, zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(q, w, zero)
    wide = Cast<to = 1>(sums)
    both = Mul(scale, step)
    y = Mul(wide, both)
  })"),
                {}, 2);
  EXPECT_TRUE(server.agrees({{0, {{"x", floats({1, 4}, {0.01, -0.02, 0.003, 0})}}},
                             {1, {{"x", floats({1, 4}, {900, 20, -3, 41})}}}},
                            0));
  EXPECT_TRUE(server.went_together());
}

TEST(Batch, ANanStaysInItsStream) {
  const char* text = R"(g (float[1,64,4] x, float[64,64,3] w) => (y) {
    y = Conv<pads = [1, 1]>(x, w)
  })";
  Tensor weights = random_floats({64, 64, 3});
  for (float& weight : weights.as<float>()) weight /= 8;
  Server server(parse_model(text), {.frozen = {{"w", weights}}}, 32);
  std::map<int, Feeds> call;
  for (int stream = 0; stream < 5; ++stream) {
    Tensor x = random_floats({1, 64, 4}, stream);
    if (stream % 2 == 1) std::ranges::fill(x.as<float>(), NAN);
    call[stream] = {{"x", x}};
  }
  EXPECT_TRUE(server.agrees(call, 1e-4));
  EXPECT_TRUE(server.went_together());
}

TEST(Batch, AnOutputWhoseSizeOnlyARunKnowsTakesTurns) {
  const char* text = R"(g (float[T] x) => (y) {
    shape = Shape(x)
    ones = ConstantOfShape<value = float[1] {1}>(shape)
    y = NonZero(ones)
  })";
  Server server(parse_model(text), {.dims = {{"T", {1, 9}}}}, 2);
  const Feeds feeds = {{"x", random_floats({3})}};
  EXPECT_TRUE(server.agrees({{0, feeds}, {1, feeds}}));
  EXPECT_FALSE(server.went_together());
}

TEST(Batch, StreamsThatCannotShareTheirStepsTakeTurns) {
  for (const char* node : {"NonZero", "RandomUniformLike"}) {
    Server server(parse_model(fmt::format("g (float[3] x) => (y) {{ y = {}(x) }}", node)), {}, 2);
    const Feeds sparse = {{"x", floats({3}, {0, 1, 0})}}, full = {{"x", floats({3}, {1, 2, 3})}};
    EXPECT_TRUE(server.agrees({{1, full}}));
    EXPECT_TRUE(server.agrees({{0, sparse}, {1, full}}));
    EXPECT_FALSE(server.went_together());
  }
}

}  // namespace
}  // namespace nnc::test
