// A model's names for its dimensions are its own, whatever nnc calls its symbols.
#include <gmock/gmock.h>

#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

// Makes symbols for a NonZero, a loop's trips and iteration, and the loop's counter.
std::string with_own_symbols(const std::string& dimension) {
  return "g (float[\"" + dimension + R"("] x, int64 n) => (float[] y, int64[] hits) {
      hits = NonZero(x)
      y = Loop(n, "") <body = body (int64 i, bool c) => (bool more, float[] t) {
        more = Identity(c)
        f = Cast<to = 1>(i)
        t = Add(x, f)
      }>
    })";
}

TEST(DimensionNames, ABoundOnTheModelsDimensionBoundsNothingElse) {
  for (const std::string name : {"trips", "iteration", "NonZero", "i#0"}) {
    for (const Range range : {Range{2, 2}, Range{2, 3}}) {
      const auto out =
          run(with_own_symbols(name), {{"x", floats({2}, {0, 5})}, {"n", int64s({}, {4})}},
              {.dims = {{name, range}}});
      EXPECT_TRUE(matches(out[0], floats({4, 2}, {0, 5, 1, 6, 2, 7, 3, 8}))) << name;
      EXPECT_TRUE(matches(out[1], int64s({1, 1}, {1}))) << name;
    }
  }
}

TEST(DimensionNames, OwnSymbolsAreBoundedByTheNamesThatMessagesGive) {
  const Feeds feeds{{"x", floats({1}, {5})}, {"n", int64s({}, {2})}};
  const Tensor expected = floats({2, 1}, {5, 6});
  EXPECT_TRUE(matches(
      run_unsampled(with_own_symbols("N"), feeds, {.dims = {{"N", {1, 2}}, {"trips", {0, 2}}}})[0],
      expected));
  const std::string text = with_own_symbols("trips");
  Options options{.dims = {{"trips", {1, 2}}}};
  EXPECT_THAT(error_of([&] { run_unsampled(text, feeds, options); }),
              HasSubstr("--dim trips_2=0..N"));
  options.dims["trips_2"] = {0, 2};
  EXPECT_TRUE(matches(run_unsampled(text, feeds, options)[0], expected));
}

TEST(DimensionNames, AnUnnamedDimensionTakesNoNameOfTheModels) {
  const auto model = parse_model("g (float[?,?] x, float[x_dim0] z) => (float[] y) { y = Neg(x) }");
  EXPECT_EQ(to_string(model->inputs[0]), "float32[x_dim0_2, x_dim1]");
  EXPECT_EQ(to_string(model->inputs[1]), "float32[x_dim0]");
}

}  // namespace
}  // namespace nnc::test
