#include "interpreter/runner.h"

#include <gmock/gmock.h>

#include <limits>
#include <thread>

#include "core/lowering/emitter.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

std::shared_ptr<const Session> open(const std::string& text, const Options& options = {}) {
  return std::make_shared<const Session>(parse_model(text), options);
}

// Adds one entry of a table to a running total.
constexpr const char* kAccumulator = R"(
  g (int64[1] index, float[1] total) => (float[1] next) <float[3] table = {1, 10, 100}> {
    entry = Gather(table, index)
    next = Add(total, entry)
  })";
const Options kCarriesTotal{.states = {{"total", "next"}}};

Feeds index(std::int64_t value) { return {{"index", int64s({1}, {value})}}; }

TEST(Runner, CarriesStateUntilItIsReplacedOrReset) {
  Runner runner(open(kAccumulator, kCarriesTotal));
  runner.run(index(0));
  EXPECT_TRUE(matches(runner.run(index(1))[0], floats({1}, {11})));
  Feeds with_state = index(2);
  with_state["total"] = floats({1}, {5});
  runner.run(with_state);
  EXPECT_TRUE(matches(runner.run(index(0))[0], floats({1}, {106})));
  runner.reset();
  EXPECT_TRUE(matches(runner.run(index(0))[0], floats({1}, {1})));
}

TEST(Runner, AFailedRunLeavesTheStateAsItWas) {
  Runner runner(open(kAccumulator, kCarriesTotal));
  runner.run(index(1));
  EXPECT_THAT(error_of([&] { runner.run(index(3)); }), HasSubstr("out of range"));
  EXPECT_TRUE(matches(runner.run(index(0))[0], floats({1}, {11})));
}

TEST(Runner, CarriesContextInFrontOfTheNextFrame) {
  Runner runner(
      open("g (float[1,n] x) => (float[] y) { y = Identity(x) }", {.contexts = {{"x", 3}}}));
  EXPECT_TRUE(
      matches(runner.run({{"x", floats({1, 2}, {1, 2})}})[0], floats({1, 5}, {0, 0, 0, 1, 2})));
  EXPECT_TRUE(
      matches(runner.run({{"x", floats({1, 2}, {3, 4})}})[0], floats({1, 5}, {0, 1, 2, 3, 4})));
}

TEST(Runner, AResultMayBeFedStraightBack) {
  Runner runner(open("g (float[2,2] x) => (float[] y) { y = Transpose(x) }"));
  const Data once = runner.run({{"x", floats({2, 2}, {1, 2, 3, 4})}})[0];
  EXPECT_TRUE(matches(runner.run({{"x", once}})[0], floats({2, 2}, {1, 2, 3, 4})));
}

TEST(Runner, SpecializesAgainWhenAValueThatDecidesAShapeChanges) {
  const auto session = open("g (float[6] x, int64[2] to) => (float[] y) { y = Reshape(x, to) }");
  Runner runner(session);
  for (const Extents& shape : {Extents{2, 3}, {3, 2}, {2, 3}}) {
    const Feeds feeds{{"x", random_floats({6})}, {"to", int64s({2}, shape)}};
    EXPECT_EQ(runner.run(feeds)[0].tensor().extents(), shape);
  }
  EXPECT_EQ(session->programs().size(), 2);
}

TEST(Runner, ABoundedSymbolNeedsOneProgram) {
  const auto session = open("g (float[T] x) => (float[] y) { y = Concat<axis = 0>(x, x) }",
                            {.dims = {{"T", {1, 9}}}});
  Runner runner(session);
  EXPECT_TRUE(matches(runner.run({{"x", floats({2}, {1, 2})}})[0], floats({4}, {1, 2, 1, 2})));
  EXPECT_TRUE(matches(runner.run({{"x", floats({1}, {7})}})[0], floats({2}, {7, 7})));
  EXPECT_EQ(session->programs().size(), 1);
  EXPECT_THAT(error_of([&] { runner.run({{"x", random_floats({10})}}); }), HasSubstr("1..9"));
}

constexpr const char* kLayers = R"(
  g (float[T,4,64] x, float[1,256,64] W, float[1,256,64] R, float[1,4,64] h, float[64,300] V)
      => (float[] y, float[] next) {
    steps, next = LSTM<hidden_size = 64>(x, W, R, "", "", h)
    scores = MatMul(steps, V)
    y = Softmax(scores)
  })";

Options layer_weights(int threads = 1) {
  return {.threads = threads,
          .frozen = {{"W", random_floats({1, 256, 64}, 1)},
                     {"R", random_floats({1, 256, 64}, 2)},
                     {"V", random_floats({64, 300}, 3)}},
          .states = {{"h", "next"}}};
}

TEST(Runner, ARepeatedRunAllocatesNothing) {
  Runner runner(open(kLayers, layer_weights()));
  const Feeds feeds{{"x", random_floats({5, 4, 64})}};
  // State takes turns between two buffers, so the second run makes the last allocation.
  EXPECT_GT(count_allocations([&] { runner.run(feeds); }), 0);
  runner.run(feeds);
  EXPECT_EQ(count_allocations([&] { runner.run(feeds); }), 0);
}

TEST(Session, ProgramsSharePackedWeightsAndTheCacheIsBounded) {
  const auto session = open(kLayers, layer_weights());
  for (std::int64_t steps = 2; steps < 40; ++steps) {
    session->specialize_for({{"x", random_floats({steps, 4, 64})}});
  }
  const Session::Programs programs = session->programs();
  EXPECT_EQ(programs.size(), 16);
  const auto largest = [](const Program& program) {
    return std::ranges::max(program.constants, {}, &Tensor::size).data();
  };
  EXPECT_EQ(largest(*programs.front()), largest(*programs.back()));
}

TEST(Session, EightThreadsGiveTheAnswersOfOne) {
  const auto stream = [](const std::shared_ptr<const Session>& session, int id) {
    Runner runner(session);
    Tensor last;
    for (int frame = 0; frame < 6; ++frame) {
      const Extents extents{(id + frame) % 3 * 40 + 1, 4, 64};
      last = runner.run({{"x", random_floats(extents, id)}})[0].tensor().clone();
    }
    return last;
  };
  const auto shared = open(kLayers, layer_weights(2));
  std::vector<Tensor> results(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int id = 0; id < 8; ++id)
      threads.emplace_back([&, id] { results[id] = stream(shared, id); });
  }
  const auto alone = open(kLayers, layer_weights());
  for (int id = 0; id < 8; ++id) EXPECT_TRUE(matches(results[id], stream(alone, id)));
}

TEST(Session, ThreadsShareEveryKindOfLargeCall) {
  const char* text = R"(g (float[1,16,96,96] x, float[32,16,3,3] w, float[96,96] m)
      => (float[] y, int32[] sums) {
    c = Conv<pads = [1, 1, 1, 1]>(x, w)
    p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(c)
    t = Transpose<perm = [0, 1, 3, 2]>(p)
    e = Mul(t, c)
    s = Softmax(e)
    y = MatMul(s, m)
    q, scale, zero = DynamicQuantizeLinear(y)
    r, m_scale, m_zero = DynamicQuantizeLinear(m)
    sums = MatMulInteger(q, r, zero, m_zero)
  })";
  const Feeds feeds{{"x", random_floats({1, 16, 96, 96})},
                    {"w", random_floats({32, 16, 3, 3})},
                    {"m", random_floats({96, 96})}};
  const auto shared = run(text, feeds, {.threads = 3}), alone = run(text, feeds);
  EXPECT_TRUE(matches(shared[0], alone[0], 0));
  EXPECT_TRUE(matches(shared[1], alone[1], 0));
}

#ifdef NNC_ADDRESS_SANITIZER
TEST(ArenaDeathTest, ACallThatOverrunsItsTensorIsCaught) {
  const Options options;
  Emitter emit({KernelSet::portable(), options});
  View buffer = emit.allocate(DType::float32, {3});
  buffer.shape = {4};
  emit.fill(buffer, 1);
  EXPECT_DEATH(execute(emit.finish(), {}), "use-after-poison");
}
#endif

TEST(Runner, FlushesDenormalResultsAndRestoresTheCallersMode) {
  const double smallest = std::numeric_limits<float>::min();
  const auto y = run("g (float[1] x) => (float[] y) <float half = {0.5}> { y = Mul(x, half) }",
                     {{"x", floats({1}, {smallest})}});
  EXPECT_EQ(y[0].tensor().as<float>()[0], 0);
  const volatile float outside = std::numeric_limits<float>::min();
  EXPECT_GT(outside / 2, 0);
}

TEST(Runner, KeepsDenormalsThatALogarithmWouldShowAndUnderO0) {
  const std::string sum = "g (float[1] x) => (y) <float tiny = {2e-38}> { s = Add(x, tiny) ";
  const Feeds x = {{"x", floats({1}, {-1.9e-38})}};
  EXPECT_TRUE(matches(run(sum + "y = Log(s) }", x)[0], floats({1}, {-89.8008})));
  EXPECT_GT(run(sum + "y = Identity(s) }", x, {.optimize = false})[0].tensor().as<float>()[0], 0);
}

}  // namespace
}  // namespace nnc::test
