// Loops that a body ends, carried values that are updated in place, and deep nesting.
#include <gmock/gmock.h>

#include "core/lowering/emitter.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

Program compiled(const std::string& text) {
  const Options options;
  return compile(*parse_model(text), {KernelSet::portable(), options});
}

std::string doubling(const std::string& count, const std::string& goes_on) {
  return R"(g (float x) => (float[] y, float[] all) <int64 n = {9}, float limit = {5}> {
      y, all = Loop()" +
         count +
         R"(, "", x) <body = body (int64 i, bool c, float s) => (bool more, float t, float scanned) {
        t = Add(s, s)
        scanned = Identity(t)
        more = )" +
         goes_on + R"(
      }>
    })";
}

TEST(Break, ABodyEndsALoopThatHasNoCondition) {
  for (const char* count : {"n", "\"\""}) {
    const auto out = run(doubling(count, "Less(t, limit)"), {{"x", floats({}, {1})}});
    EXPECT_TRUE(matches(out[0], floats({}, {8})));
    EXPECT_TRUE(matches(out[1], floats({3}, {2, 4, 8})));
  }
}

TEST(Break, ABodyEndsALoopThatIsUnrolled) {
  const char* text = R"(g (float[1] x) => (float[] y) <int64 n = {9}, int64 last = {1}> {
      y = Loop(n, "", x) <body = body (int64 i, bool c, float[] s) => (bool more, float[] t) {
        t = Concat<axis = 0>(s, x)
        more = Less(i, last)
      }>
    })";
  EXPECT_TRUE(matches(run(text, {{"x", floats({1}, {7})}})[0], floats({3}, {7, 7, 7})));
}

TEST(Break, ABodyThatAlwaysGoesOnLeavesItsLoopCounted) {
  for (const char* goes_on : {"Identity(c)", "Constant<value = bool {1}>()"}) {
    EXPECT_EQ(to_string(compiled(doubling("n", goes_on)).outputs[1]), "float32[9]");
  }
}

// The largest copy that a trip makes, in elements.
std::int64_t largest_copy_in_loops(const Program& program) {
  std::int64_t largest = 0;
  const auto measure = [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    if (!call || !std::string_view(call->kernel->name).starts_with("copy")) return;
    for (const auto& [field, values, is_weight] : call->arguments) {
      if (std::string_view(field->name) != "extents") continue;
      Dim size = 1;
      for (const Argument::Value& value : values) size *= std::get<Dim>(value);
      largest = std::max(largest, size.range().max);
    }
  };
  for (const Step& step : program.steps) {
    if (const auto* loop = std::get_if<Repeat>(&step.action)) for_each_step(loop->body, measure);
  }
  return largest;
}

class InPlace : public testing::TestWithParam<const char*> {};

// A body makes `next` and `seen` from `buffer`.
TEST_P(InPlace, ATripCostsARowAndGivesWhatCopiesWould) {
  const auto model = [](const std::string& body) {
    return R"(g (float[1,8,2] x) => (float[] y, float[] all, float[] same)
        <int64 n = {8}, int64 two = {2}, int64[1] zero = {0}, int64[1] one = {1}, int64[3] cell = {1, 1, 1},
         int64[3] wide = {1, 1, 2}, int64[1,1,1] batch = {0}> {
      y, all = Loop(n, "", x) <body = body (int64 i, bool c, float[] buffer) => (bool more, float[] next, float[] seen) {
        more = Identity(c)
        position = Reshape(i, cell)
        place = Concat<axis = 2>(batch, position)
        row = GatherND(x, place)
        twice = Add(row, row)
        )" +
           body + R"(
      }>
      same = Identity(x)
    })";
  };
  const Tensor x = random_floats({1, 8, 2});
  const std::vector<Data> out = run(model(GetParam()), {{"x", x}});
  EXPECT_LE(largest_copy_in_loops(compiled(model(GetParam()))), 2);

  // With the old buffer needed to the end, nothing can write over it.
  std::string copying = model(GetParam());
  copying.replace(copying.find("float[] seen"), 12, "float[] seen, float[] old");
  copying.replace(copying.find("y, all ="), 8, "y, all, olds =");
  copying.replace(copying.find("more = Id"), 0, "old = Identity(buffer) ");
  EXPECT_GE(largest_copy_in_loops(compiled(copying)), 16);
  const std::vector<Data> expected = run(copying, {{"x", x}});
  EXPECT_TRUE(matches(out[0], expected[0], 0));
  EXPECT_TRUE(matches(out[1], expected[1], 0));
  EXPECT_FALSE(matches(out[0], x));
  EXPECT_TRUE(matches(out[2], x, 0));
}

INSTANTIATE_TEST_SUITE_P(
    CarriedValues, InPlace,
    testing::Values(
        "next = ScatterND(buffer, place, twice) seen = GatherND(next, place)",
        // A view of the row that is overwritten, and a read that comes after the write.
        "seen = Gather<axis = 1>(buffer, i) next = ScatterND(buffer, place, twice)",
        "next = ScatterND(buffer, place, twice) seen = GatherND(buffer, place)",
        // The update is itself a part of the buffer.
        R"(seen = Gather<axis = 1>(buffer, zero)
           next = ScatterND<reduction = "add">(buffer, place, seen))",
        R"(places = Expand(position, wide)
           next = ScatterElements<axis = 1>(buffer, places, twice)
           seen = GatherND(buffer, place))",
        R"(odd = Mod(i, two) is_odd = Cast<to = 9>(odd) seen = Gather<axis = 1>(buffer, i)
           next = If(is_odd) <then_branch = yes () => (float[] a) { a = ScatterND(buffer, place, twice) },
                              else_branch = no () => (float[] b) { b = Identity(buffer) }>)",
        R"(seen = Gather<axis = 1>(buffer, zero)
           next = Loop(two, "", buffer) <body = inner (int64 j, bool d, float[] s) => (bool e, float[] t) {
             e = Identity(d)
             t = ScatterND<reduction = "add">(s, place, seen)
           }>)"));

TEST(Nesting, ADeepErrorSoonGetsToItsReason) {
  std::string graph = "y0 = Neg(x)";
  for (int depth = 1; depth <= 20; ++depth) {
    graph = fmt::format(
        "y{0} = If(c) <then_branch = a () => (float y{1}) {{ {2} }},"
        " else_branch = b () => (float z{0}) {{ z{0} = Abs(x) }}>",
        depth, depth - 1, graph);
  }
  const std::string message = error_of([&] {
    parse_model("g (float x, bool c) => (float y20) {" + graph + "}", {.max_nesting = 19});
  });
  EXPECT_THAT(message, testing::StartsWith("If 'y20'"));
  EXPECT_THAT(message, HasSubstr("If 'y1'"));
  EXPECT_LT(message.find("nest more than 19 deep"), 200);
}

}  // namespace
}  // namespace nnc::test
