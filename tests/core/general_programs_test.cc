// A session whose sizes keep changing stops compiling, and its answers stay those of specializing.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "interpreter/runner.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A runner that counts what its session compiles.
struct Client {
  explicit Client(const std::string& text, Options options = {}) {
    options.after_pass = [this](const std::string& pass, const Graph&) {
      compiled += pass == "specialize" ? 1 : 0;
    };
    session = std::make_shared<const Session>(parse_model(text), options);
    runner.emplace(session);
  }

  const std::vector<Data>& run(const Feeds& feeds) { return runner->run(feeds); }
  bool is_general() const { return runner->program().grows; }

  int compiled = 0;
  std::shared_ptr<const Session> session;
  std::optional<Runner> runner;
};

constexpr const char* kLayer = R"(
  g (float[B,T,8] x, float[8,8] W) => (float[] y) { h = MatMul(x, W) y = Softmax(h) })";
const Options kWeights{.frozen = {{"W", random_floats({8, 8})}}};

Feeds steps(std::int64_t count, std::int64_t batch = 3) {
  return {{"x", random_floats({batch, count, 8}, count)}};
}

TEST(GeneralPrograms, TheThirdLengthIsTheLastToBeCompiled) {
  Client client(kLayer, kWeights);
  for (const std::int64_t count : {5, 9, 7, 2, 3000, 40, 5}) {
    EXPECT_TRUE(matches(client.run(steps(count))[0], run(kLayer, steps(count), kWeights)[0]));
  }
  EXPECT_EQ(client.compiled, 3);
  EXPECT_EQ(client.session->programs().size(), 1);
  EXPECT_EQ(count_allocations([&, feeds = steps(77)] { client.run(feeds); }), 0);
}

TEST(GeneralPrograms, OnlyWhatVariedIsASymbol) {
  Client client(kLayer, kWeights);
  for (const std::int64_t count : {5, 9, 7}) client.run(steps(count));
  EXPECT_EQ(client.runner->program().inputs[0].shape[0], 3);
  client.run(steps(7, 4));
  EXPECT_EQ(client.runner->program().symbols.size(), 2);
  client.run(steps(20, 11));
  EXPECT_EQ(client.compiled, 4);
}

TEST(GeneralPrograms, ASteadyShapeKeepsOrGetsAProgramOfItsOwn) {
  Client client(kLayer, kWeights);
  for (const std::int64_t count : {5, 5, 9, 7, 8, 5}) client.run(steps(count));
  EXPECT_FALSE(client.is_general());
  client.run(steps(6));
  EXPECT_TRUE(client.is_general());
  for (int i = 0; i < 300; ++i) client.run(steps(6));
  EXPECT_FALSE(client.is_general());
}

TEST(GeneralPrograms, TheyShareThePackedWeights) {
  Client client(kLayer, kWeights);
  std::set<const void*> weights;
  for (const std::int64_t count : {5, 9, 7}) {
    client.run(steps(count));
    weights.insert(std::ranges::max(client.runner->program().constants, {}, &Tensor::size).data());
  }
  EXPECT_EQ(weights.size(), 1);
}

constexpr const char* kDecoder = R"(
  g (float[T,4] x, float[P,4] past, float[M] mask) => (float[] y, float[] present) {
    present = Concat<axis = 0>(past, x)
    keys = Transpose(present)
    scores = MatMul(x, keys)
    masked = Add(scores, mask)
    weights = Softmax(masked)
    y = MatMul(weights, present)
  })";

TEST(GeneralPrograms, ADecoderFeedsItsPresentBackFromAnEmptyPast) {
  Client client(kDecoder);
  Data past = floats({0, 4}, {});
  for (std::int64_t length = 1; length < 40; ++length) {
    const Feeds feeds{
        {"x", random_floats({1, 4}, length)}, {"past", past}, {"mask", random_floats({length})}};
    const std::vector<Data> expected = run(kDecoder, feeds);
    const std::vector<Data>& found = client.run(feeds);
    EXPECT_TRUE(matches(found[0], expected[0]));
    EXPECT_TRUE(matches(found[1], expected[1]));
    past = found[1];
  }
  EXPECT_EQ(client.compiled, 5);  // for pasts of 0, 1, 2 and 3, and then for any
  EXPECT_EQ(client.runner->program().symbols.size(), 1);
}

// As a speech model stretches its text by the durations that it predicts.
constexpr const char* kDurations = R"(
  g (float[T] x) => (float[] y) <float zero = {0}, float one = {1}, float ten = {10}> {
    size = Abs(x)
    scaled = Mul(size, ten)
    durations = Ceil(scaled)
    total = ReduceSum<keepdims = 0>(durations)
    frames = Range(zero, total, one)
    peak = ReduceMax(x)
    wave = Sin(frames)
    y = Mul(wave, peak)
  })";

TEST(GeneralPrograms, SizesThatDataDecidesAreMeasured) {
  Client client(kDurations);
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Feeds feeds{{"x", random_floats({30 + 100 * seed}, seed)}};
    EXPECT_TRUE(matches(client.run(feeds)[0], run(kDurations, feeds)[0]));
  }
  EXPECT_EQ(client.compiled, 3);
  EXPECT_THAT(client.run({{"x", floats({2}, {0, 0})}})[0].tensor().extents(), ElementsAre(0));
}

// Each duration is `least` where every operator rounds to float16, and one more where none does.
constexpr const char* kDelicateDurations = R"(
  g (float16[T] x, float16[1] big, float16[1] least) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {
    sum = Add(x, big)
    rest = Sub(sum, big)
    extra = Ceil(rest)
    durations = Add(extra, least)
    total = ReduceSum<keepdims = 0>(durations)
    count = Cast<to = 7>(total)
    y = Range(zero, count, one)
  })";

std::int64_t total_duration(Client& client, std::int64_t count, double least) {
  const auto halves = [](std::int64_t size, double value) {
    return Tensor::from_doubles(DType::float16, {size}, std::vector(size, value));
  };
  const Feeds feeds{
      {"x", halves(count, 0.5)}, {"big", halves(1, 4096)}, {"least", halves(1, least)}};
  return client.run(feeds)[0].tensor().size();
}

TEST(GeneralPrograms, ASizeMayDependOnHowTheOptimizedProgramRounds) {
  Client client(kDelicateDurations);
  EXPECT_EQ(total_duration(client, 20, 5), 120);
  const int compiled = client.compiled;
  EXPECT_EQ(total_duration(client, 20, 5), 120);
  EXPECT_EQ(client.compiled, compiled);
  for (const std::int64_t count : {30, 7, 50}) {
    EXPECT_EQ(total_duration(client, count, 5), 6 * count);
  }
  EXPECT_TRUE(client.is_general());
}

TEST(GeneralPrograms, ASizeThatRoundingChangesUtterlyIsTheUnoptimizedOne) {
  Client client(kDelicateDurations);
  EXPECT_EQ(total_duration(client, 100, 1), 100);
  EXPECT_EQ(total_duration(client, 100, 9), 1000) << "the next run is optimized again";
}

TEST(GeneralPrograms, ADestinationIsFilledOrRefused) {
  Client client(kLayer, kWeights);
  Tensor memory(DType::float32, {3, 8, 8});
  const Destinations destinations{{"y", {memory.data(), std::size_t(memory.byte_size())}}};
  for (const std::int64_t count : {5, 6, 7, 8}) client.runner->run(steps(count), destinations);
  EXPECT_TRUE(matches(memory, run(kLayer, steps(8), kWeights)[0]));
  EXPECT_THAT(error_of([&] { client.runner->run(steps(9), destinations); }),
              HasSubstr("but its buffer has 768"));
}

TEST(GeneralPrograms, TheLimitOnMemoryHolds) {
  Options options = kWeights;
  options.limits.max_memory = 100'000;
  Client client(kLayer, options);
  for (const std::int64_t count : {5, 9, 7}) client.run(steps(count));
  const std::string refusal = error_of([&] { client.run(steps(2000)); });
  EXPECT_THAT(refusal, HasSubstr("--max-memory"));
  EXPECT_EQ(refusal, error_of([&] { run(kLayer, steps(2000), options); }));
  client.run(steps(11));
  EXPECT_TRUE(client.is_general());
}

TEST(GeneralPrograms, AModelThatHasNoneIsNotTriedAgain) {
  // Its pieces are as many as its rows.
  const char* text = "g (float[T] x) => (seq(float[]) y) { y = SplitToSequence(x) }";
  Client client(text);
  constexpr int kLengths = 12;
  for (std::int64_t count = 2; count < 2 + kLengths; ++count) {
    EXPECT_EQ(client.run({{"x", random_floats({count})}})[0].tensors.size(), count);
  }
  EXPECT_LE(client.compiled, kLengths + 1);
  EXPECT_FALSE(client.is_general());
}

// Each takes x [A, B] and z [C], and many refuse some sizes.
constexpr const char* kBodies[] = {
    "y = Add(x, z)",
    "y = MatMul(x, z)",
    "t = Transpose(x) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, x)",
    "y = Squeeze(x)",
    "r = Relu(z) i = NonZero(r) f = Cast<to = 1>(i) s = Sin(z) u = Unsqueeze(s, first)"
    " y = Concat<axis = 1>(u, f)",
    "m = ReduceMax(x, last) y = Sub(x, m)",
    "y = ArgMax<axis = 1>(x)",
    "v, y = TopK(x, three)",
    "y = Slice(x, last, three, last)",
    "y = Gather(z, three)",
    "s = Shape(z) to = Concat<axis = 0>(last, s) y = Reshape(x, to)",
    "s = Shape(z) f = Cast<to = 1>(s) r = Sqrt(f) n = Cast<to = 7>(r) y = Tile(z, n)",
    "y = Resize(z, , scale)",
    "y = Pad<mode = \"reflect\">(z, pads)",
    "u = Unsqueeze(x, outer) y = Conv<pads = [1, 0, 1, 0], strides = [2, 1]>(u, filter)",
    "u = Unsqueeze(x, outer) y = ConvTranspose<strides = [2, 3]>(u, filter)",
    "u = Unsqueeze(x, outer) y = AveragePool<kernel_shape = [2, 3], ceil_mode = 1,"
    " strides = [2, 2], pads = [1, 1, 0, 1]>(u)",
    "n = Size(z) y, all = Loop(n, , x) <body = b (int64 i, bool c, float[] a)"
    " => (bool d, float[] next, float[] kept) { d = Identity(c) e = Gather(z, i)"
    " next = Add(a, e) kept = Identity(a) }>",
    "m = ReduceSum<keepdims = 0>(z) c = Greater(m, zero) y = If(c) <"
    " then_branch = t () => (float[] a) { a = Neg(x) },"
    " else_branch = e () => (float[] b) { b = Transpose(x) }>",
};

std::string model_with(const std::string& body) {
  return R"(g (float[A,B] x, float[C] z) => (float[] y)
    <int64[1] first = {0}, int64[1] last = {-1}, int64[1] three = {3}, int64[2] outer = {0, 1},
     int64[2] pads = {3, 1}, float[1] scale = {0.7}, float zero = {0},
     float[1,1,3,2] filter = {1, 2, 3, 4, 5, 6}> { )" +
         body + " }";
}

// Outputs, or else the words of the refusal.
void expect_same_outcome(Client& client, const Feeds& feeds) {
  const Session& session = *client.session;
  Runner fresh(session.with_options({.threads = session.options().threads}));
  Data found, expected;
  const std::string refusal = error_of([&] { expected = fresh.run(feeds)[0]; });
  ASSERT_EQ(error_of([&] { found = client.run(feeds)[0]; }), refusal);
  if (refusal == "no error") {
    EXPECT_TRUE(matches(found, expected));
  }
}

TEST(GeneralPrograms, TheyAgreeWithSpecializedOnesOverManyShapes) {
  std::mt19937 random(18);
  const auto size = [&] {
    return std::int64_t(random() % 8 == 0 ? random() % 2 : 2 + random() % 11);
  };
  for (int number = 0; const char* body : kBodies) {
    Client client(model_with(body), {.threads = 1 + number++ % 2});
    int general_runs = 0;
    for (unsigned seed = 0; seed < 24; ++seed) {
      const std::int64_t rows = size(), columns = size();
      const std::int64_t length = random() % 4 == 0 ? size() : columns;
      SCOPED_TRACE(fmt::format("{} on [{}, {}] and [{}]", body, rows, columns, length));
      const Feeds feeds{{"x", random_floats({rows, columns}, seed)},
                        {"z", random_floats({length}, seed)}};
      const int before = client.compiled;
      expect_same_outcome(client, feeds);
      general_runs += before > 0 && client.compiled == before && client.is_general() ? 1 : 0;
    }
    EXPECT_GT(general_runs, 0) << body;
  }
}

}  // namespace
}  // namespace nnc::test
