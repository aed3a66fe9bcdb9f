// State that is updated in place, and outputs that share the buffer of an input.
#include "interpreter/runner.h"
#include "runtime/executor.h"
#include "tests/generated/workshop.h"
#include "tests/memory/support.h"

namespace nnc::test {
namespace {

constexpr std::int64_t kWidth = 8;

// Inputs x0 to x2 and outputs y0 to y2, all of kWidth floats, with random work between them.
std::string random_graph(Dice& dice) {
  const std::vector<std::string> nodes = {
      "{0} = Tanh({1})",
      "{0} = Sub({1}, {2})",
      "{0} = Mul({1}, {2})",
      "{0} = Identity({1})",
      "{0} = Softmax({1})",
      "{0} = Gather({1}, shuffled)",
      "{0}_both = Concat<axis = 0>({1}, {2}) {0} = Slice({0}_both, three, eleven)",
      "{0}_head = Slice({2}, zero, three) {0} = ScatterND({1}, places, {0}_head)",
      "{0}_sum = ReduceSum({2}) {0} = Add({1}, {0}_sum)",
      R"({0} = Loop(two, , {1}) <body = b (int64 i, bool go, float[8] v) => (bool on, float[8] w)
         {{ on = Identity(go) w = Add(v, {2}) }}>)",
  };
  std::vector<std::string> values{"x0", "x1", "x2"};
  std::string body;
  for (std::int64_t left = dice.between(3, 9); left > 0; --left) {
    const std::string name = fmt::format("v{}", left), a = dice.pick(values), b = dice.pick(values);
    body += fmt::format(fmt::runtime(dice.pick(nodes)), name, a, b) + "\n";
    values.push_back(name);
  }
  for (int i = 0; i < 3; ++i) body += fmt::format("y{} = Identity({})\n", i, dice.pick(values));
  return R"(g (float[8] x0, float[8] x1, float[8] x2) => (float[8] y0, float[8] y1, float[8] y2)
      <int64[8] shuffled = {3, 0, 7, 1, 1, 6, 2, 5}, int64[3, 1] places = {2, 4, 6}, int64 two = {2},
       int64[1] zero = {0}, int64[1] three = {3}, int64[1] eleven = {11}> {)" +
         body + "}";
}

Feeds random_feeds(int seed) {
  Feeds feeds;
  for (int i = 0; i < 3; ++i) feeds[fmt::format("x{}", i)] = random_floats({kWidth}, 3 * seed + i);
  return feeds;
}

TEST(Sharing, TheLibraryWritesAnyOutputOverAnyInput) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    const auto model = parse_model(random_graph(dice));
    const std::vector<Data> expected = run(model, random_feeds(seed), {.optimize = false});
    Runner runner(std::make_shared<const Session>(model, Options{}));
    for (int trial = 0; trial < 20; ++trial) {
      // Inputs lie end to end, and so do outputs, from about the same place and in another order.
      std::vector<float> memory(4 * kWidth);
      Feeds feeds = random_feeds(seed);
      float* input = memory.data();
      for (auto& [name, data] : feeds) {
        std::ranges::copy(data.tensor().as<float>(), input);
        data = Tensor::borrow(DType::float32, {kWidth}, std::exchange(input, input + kWidth));
      }
      const std::int64_t shift = dice.chance(2) ? 0 : dice.between(1, kWidth);
      const auto output = [&](int i) { return memory.data() + shift + (i + trial) % 3 * kWidth; };
      Destinations destinations;
      for (int i = 0; i < 3; ++i) {
        destinations[fmt::format("y{}", i)] = std::as_writable_bytes(std::span(output(i), kWidth));
      }
      runner.run(feeds, destinations);
      for (int i = 0; i < 3; ++i) {
        ASSERT_TRUE(matches(Tensor::borrow(DType::float32, {kWidth}, output(i)), expected[i]));
      }
    }
  }
}

// As generated code does: state that has no spare is written where it is read.
TEST(Sharing, StateWithoutASpareCanBeUpdatedInPlace) {
  int in_place = 0;
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    const std::string text = random_graph(dice);
    const Profile profile = dice.chance(2) ? short_of_ram() : kernels::kDefaultProfile;
    Options options = options_for(profile);
    options.states = {{"x1", "y1"}, {"x2", "y2"}};
    const Program program = program_of(text, options);
    const std::vector<Data> expected = run(text, random_feeds(seed), {.optimize = false});

    const Feeds feeds = random_feeds(seed);
    Tensor arena(DType::uint8, {program.arena_size});
    float spares[3][kWidth];
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    for (const auto& [name, data] : feeds) {
      const bool has_spare = program.output_uses[inputs.size()].spare.has_value();
      Tensor tensor = data.tensor();
      inputs.push_back(tensor.data());
      outputs.push_back(has_spare ? spares[outputs.size()] : tensor.as<float>().data());
      in_place += has_spare ? 0 : 1;
    }
    ASSERT_EQ(make_executor(program)->run({inputs, outputs, {}, arena.data()}), nullptr);
    for (int i = 0; i < 3; ++i) {
      ASSERT_TRUE(matches(Tensor::borrow(DType::float32, {kWidth}, outputs[i]), expected[i]));
    }
  }
  EXPECT_GT(in_place, 150);
}

TEST(Sharing, ANestedAssignmentToStateNeedsNoCopyOfIt) {
  // cache[1][:2] = x; cache[1][7] = 2 * x[0]
  const std::string text = R"(g (float[2, 64] x, float[4, 8, 64] cache) => (float[4, 8, 64] next)
      <int64 zero = {0}, int64 one = {1}, int64[2, 1] rows = {0, 1}, int64[1] last = {7},
       int64[1, 1] item = {1}, int64[1] axes = {0}> {
    before = Gather(cache, one)
    changed = ScatterND(before, rows, x)
    first = Gather(x, zero)
    twice = Add(first, first)
    after = ScatterND(changed, last, twice)
    update = Unsqueeze(after, axes)
    next = ScatterND(cache, item, update)
  })";
  const Program program = program_of(text, {.states = {{"cache", "next"}}});
  EXPECT_FALSE(program.output_uses[0].spare);
  EXPECT_LT(program.arena_size, sizeof(float) * 8 * 64);
  const Feeds feeds{{"x", random_floats({2, 64})}, {"cache", random_floats({4, 8, 64}, 1)}};
  EXPECT_TRUE(matches(run(text, feeds)[0], run(text, feeds, {.optimize = false})[0]));
}

TEST(Sharing, StateIsNotWrittenBeforeAStepThatCanFail) {
  const Program program =
      program_of(R"(g (float[4] sum, int64[1] i) => (float[4] next, float[1] y) {
    next = Add(sum, sum)
    y = Gather(next, i)
  })",
                 {.states = {{"sum", "next"}}});
  EXPECT_TRUE(program.output_uses[0].spare);
}

// Its outputs are written early, in place, and late. Its state changes before `x` is last read.
const std::string kFilter = R"(
  filter (float[T] x, float[4] gain, float[8] past)
      => (float[4] early, float[4] same, float[T] late, float[8] next) {
    early = Softmax(gain)
    peak = ReduceMax(early)
    next = Add(past, peak)
    same = Neg(gain)
    total = ReduceSum(next)
    first = Mul(x, total)
    most = ReduceMax(first)
    sum = ReduceSum(first)
    second = Add(first, most)
    late = Sum(second, sum, x)
  })";

TEST(Sharing, GeneratedCodeTakesAnyOverlapOfOutputsWithInputsAndOfInputsWithState) {
  const Workshop shop;
  shop.generate_from_text("filter", kFilter,
                          {"--dim", "T=1..6", "--state", "past=next", "--embed-params"});
  shop.run_main({"filter"}, R"(
    filter::Params params;
    filter::Model model(params);
    std::mt19937 random(1);
    for (int trial = 0; trial < 20000; ++trial) {
      struct {
        float memory[16];
        filter::State state;
      } shared;
      for (float& value : shared.memory) value = random() % 100 / 64.0f;
      for (float& value : shared.state.past) value = random() % 100 / 64.0f;
      const auto before = shared;
      const int length = 1 + random() % 6;
      const auto any_input = [&](int size) {
        return random() % 4 == 0 ? shared.state.past + random() % (9 - size)
                                 : shared.memory + random() % (17 - size);
      };
      const filter::Inputs in{any_input(length), any_input(4), {length}};

      float x[6], gain[4], early[4], same[4], late[6];
      std::copy_n(in.x, length, x);
      std::copy_n(in.gain, 4, gain);
      filter::State next = before.state;
      CHECK(model.run(next, {x, gain, {length}}, {early, same, late}) == filter::Status::ok);

      // The outputs lie end to end, in one of three orders.
      float* places[3];
      float* place = shared.memory + random() % 3;
      for (int i = 0; i < 3; ++i) {
        const int output = (i + trial) % 3;
        places[output] = place;
        place += output == 2 ? length : 4;
      }
      CHECK(model.run(shared.state, in, {places[0], places[1], places[2]}) == filter::Status::ok);
      CHECK(std::equal(early, early + 4, places[0]));
      CHECK(std::equal(same, same + 4, places[1]));
      CHECK(std::equal(late, late + length, places[2]));
      CHECK(std::equal(next.past, next.past + 8, shared.state.past));
    }
  )",
                "#include <algorithm>\n#include <random>");
  const Program program =
      program_of(kFilter, {.dims = {{"T", {1, 6}}}, .states = {{"past", "next"}}});
  EXPECT_FALSE(program.output_uses[3].spare) << "so the test misses state that is updated in place";
  EXPECT_TRUE(program.input_uses[0].spare);
}

}  // namespace
}  // namespace nnc::test
