// Random operators carry their generator from run to run.
#include <set>

#include "interpreter/runner.h"
#include "interpreter/streamer.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using Doubles = std::vector<double>;

std::shared_ptr<const Session> session_of(const std::string& text, const Options& options = {}) {
  return std::make_shared<const Session>(parse_model(text), options);
}

std::vector<Doubles> runs_of(Runner& runner, int count, const Feeds& feeds = {}) {
  std::vector<Doubles> runs;
  for (; count > 0; --count) runs.push_back(runner.run(feeds)[0].tensor().to_doubles());
  return runs;
}

std::size_t distinct(const std::vector<Doubles>& runs) {
  return std::set(runs.begin(), runs.end()).size();
}

TEST(Generator, EachRunDrawsAnewInASequenceThatRepeats) {
  for (const std::string node :
       {"RandomUniform<shape = [64]>()", "RandomNormal<shape = [64], seed = 3.0>()",
        "RandomNormalLike(p)", "Bernoulli(p)", "Multinomial<sample_size = 9>(p)",
        "Dropout(p, half, yes)"}) {
    const auto session = session_of(
        "g (float[8,8] p) => (y) <float half = {0.5}, bool yes = {1}> { y = " + node + " }");
    const Feeds feeds{{"p", floats({8, 8}, Doubles(64, 0.5))}};
    Runner runner(session), other(session);
    const std::vector<Doubles> runs = runs_of(runner, 5, feeds);
    EXPECT_EQ(distinct(runs), 5U) << node;
    EXPECT_EQ(runs_of(other, 5, feeds), runs) << node;
    runner.reset();
    EXPECT_EQ(runs_of(runner, 5, feeds), runs) << node;
    runner.seek_random(3);
    EXPECT_EQ(runs_of(runner, 1, feeds)[0], runs[3]) << node;
  }
}

TEST(Generator, ReachesIntoBranchesAndLoops) {
  Runner runner(session_of(R"(g (bool c) => (y) <int64 n = {3}> {
    y = If(c) <else_branch = e () => (z) { z = Constant<value = float[3,1] {0, 0, 0}>() },
               then_branch = t () => (z) {
      z = Loop(n, "") <body = b (int64 i, bool go) => (go, r) { r = RandomUniform<shape = [1]>() }>
    }>
  })"));
  EXPECT_EQ(distinct(runs_of(runner, 4, {{"c", Tensor::scalar(DType::boolean, 1)}})), 4U);
}

TEST(Generator, GoesOnWhenShapesChange) {
  Runner runner(session_of("g (float[N] x) => (y) { y = RandomUniformLike(x) }"));
  const double first = runner.run({{"x", floats({1}, {0})}})[0].tensor().to_doubles()[0];
  EXPECT_NE(runner.run({{"x", floats({2}, {0, 0})}})[0].tensor().to_doubles()[0], first);
}

TEST(Generator, MayDecideAShape) {
  Runner runner(session_of(R"(g () => (y) {
    r = RandomUniform<shape = [1], low = 1.0, high = 100.0>()
    n = Cast<to = 7>(r)
    y = ConstantOfShape(n)
  })"));
  EXPECT_GT(distinct(runs_of(runner, 8)), 4U);
}

TEST(Generator, UnderStreamingOnlyDrawsAlongTimeAreRenewed) {
  const char* text = R"(g (float[T] x) => (noise, offset) {
    noise = RandomNormalLike(x)
    once = RandomUniform<shape = [1]>()
    offset = Add(x, once)
  })";
  Streamer streamer(session_of(text, {.stream = Options::Stream{"T", 2}}));
  std::vector<Doubles> noise, offsets;
  for (int call = 0; call < 4; ++call) {
    const Streamer::Pieces pieces = streamer.push({{"x", floats({2}, {0, 0})}}, 2);
    noise.push_back(pieces[0].tensor().to_doubles());
    offsets.push_back(pieces[1].tensor().to_doubles());
  }
  EXPECT_EQ(distinct(noise), 4U);
  EXPECT_EQ(distinct(offsets), 1U);
}

TEST(Generator, AModelThatDoesNotDrawHasNone) {
  const auto model = parse_model("g (float[2] x) => (y) { y = Dropout(x) }");
  EXPECT_TRUE(specialize(*model, {}).signature.states.empty());
}

}  // namespace
}  // namespace nnc::test
