#include <gmock/gmock.h>

#include "core/lowering/emitter.h"
#include "runtime/executor.h"
#include "runtime/poison.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

Tensor truth(bool value) { return Tensor::scalar(DType::boolean, value); }

std::string output_type(const std::string& text, const Options& options = {}) {
  return to_string(specialize(*parse_model(text), options).outputs.at(0)->type);
}

Program compiled(const std::string& text, const Options& options = {}) {
  return compile(*parse_model(text), {KernelSet::portable(), options});
}

TEST(Specialization, InfersSymbolicShapesAndIgnoresDeclaredOnes) {
  EXPECT_EQ(output_type(R"(g (float[batch,2,T] x, float[4,2,3] w) => (float[7] y) {
              y = Conv<strides = [2]>(x, w) })"),
            "float32[batch, 4, (T + 1) / 2 - 1]");
}

TEST(Specialization, ShapeArithmeticDissolves) {
  const auto model = parse_model(R"(
    g (float[batch,T,6] x) => (float[] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
      shape = Shape(x)
      batch = Gather(shape, first)
      target = Concat<axis = 0>(batch, rest)
      y = Reshape(x, target)
    })");
  const Graph graph = specialize(*model, {});
  EXPECT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(to_string(graph.outputs[0]->type), "float32[batch, 6 * T]");
}

TEST(Specialization, AnEqualityThatCannotBeProvedIsCheckedWhenRun) {
  const Program program = compiled("g (float[a] x, float[b] z) => (float[] y) { y = Add(x, z) }",
                                   {.dims = {{"a", {1, 8}}, {"b", {1, 8}}}});
  const std::vector<Tensor> inputs = {floats({2}, {1, 2}), floats({3}, {10, 20, 30})};
  EXPECT_TRUE(matches(execute(program, inputs, Extents{2, 2})[0], floats({2}, {11, 22})));
  EXPECT_THAT(error_of([&] { execute(program, inputs, Extents{2, 3}); }), HasSubstr("Add"));
}

TEST(Specialization, AnUnboundedSymbolNamesTheFlagThatBoundsIt) {
  EXPECT_THAT(error_of([] { compiled("g (float[T] x) => (float[] y) { y = Relu(x) }"); }),
              HasSubstr("--dim T=1.."));
}

TEST(Specialization, AMisspelledDimensionIsAnError) {
  EXPECT_THAT(error_of([] {
                output_type("g (float[T] x) => (float[] y) { y = Relu(x) }", {.dims = {{"t", {}}}});
              }),
              HasSubstr("no dimension 't'; the model has 'T'"));
}

constexpr const char* kOneBranchDoesNotFit = R"(
  g (bool c, float[2] x, float[3] z) => (float[] y) {
    y = If(c) <then_branch = a () => (float[] r) { r = Neg(x) },
               else_branch = b () => (float[] s) { s = Add(x, z) }>
  })";

TEST(Specialization, AnIllTypedBranchIsAnErrorOnlyWhenTaken) {
  Feeds feeds{{"c", truth(true)}, {"x", floats({2}, {1, 2})}, {"z", floats({3}, {0, 0, 0})}};
  EXPECT_TRUE(matches(run(kOneBranchDoesNotFit, feeds)[0], floats({2}, {-1, -2})));
  feeds["c"] = truth(false);
  EXPECT_THAT(error_of([&] { run(kOneBranchDoesNotFit, feeds); }), HasSubstr("do not broadcast"));
}

TEST(Specialization, BranchesOfDifferentLengthsGiveARunTimeSize) {
  const Program program = compiled(R"(
    g (bool c, float[2] x) => (float[] y) {
      z = If(c) <then_branch = a () => (float[] r) { r = Neg(x) },
                 else_branch = b () => (float[] s) { s = Concat<axis = 0>(x, x) }>
      y = Abs(z)
    })");
  for (const bool condition : {true, false}) {
    const std::vector<Tensor> inputs = {truth(condition), floats({2}, {1, 2})};
    EXPECT_TRUE(matches(execute(program, inputs)[0],
                        condition ? floats({2}, {1, 2}) : floats({4}, {1, 2, 1, 2})));
  }
}

TEST(Specialization, AComputedLengthTakesABound) {
  const char* text = R"(g (int64 n) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {
    y = Range(zero, n, one) })";
  EXPECT_THAT(error_of([&] { compiled(text); }), HasSubstr("--dim y_size=0.."));
  const Program program = compiled(text, {.dims = {{"y_size", {0, 5}}}});
  EXPECT_TRUE(matches(execute(program, std::array{int64s({}, {3})})[0], int64s({3}, {0, 1, 2})));
  EXPECT_THAT(error_of([&] { execute(program, std::array{int64s({}, {6})}); }),
              HasSubstr("outside 0..5"));
}

TEST(Specialization, ASymbolsNameIsNotTakenForAnExpression) {
  for (const char* name : {"N + 1", "1"}) {
    const auto y = run(R"(g (float[N] x, float[M] z) => (int64[1] a, int64[1] b)
      <float[1] one = {1}, int64[1] unit = {1}> {
        longer = Concat<axis = 0>(x, one)
        length = Shape(longer)
        other = Shape(z)
        a = Concat<axis = 0>(length, length, length, unit)
        b = Concat<axis = 0>(length, length, other, other)
        c = Concat<axis = 0>(length, length, length, other)
        d = Concat<axis = 0>(length, length, other, unit)
      })",
                       {{"x", random_floats({2})}, {"z", random_floats({5})}},
                       {.shapes = {{"z", {Dim(Symbol{name})}}},
                        .dims = {{"N", {1, 9}}, {name, {1, 9}}},
                        .outputs = {"a", "b", "c", "d"}});
    EXPECT_TRUE(matches(y[0], int64s({4}, {3, 3, 3, 1})));
    EXPECT_TRUE(matches(y[1], int64s({4}, {3, 3, 5, 5})));
    EXPECT_TRUE(matches(y[2], int64s({4}, {3, 3, 3, 5})));
    EXPECT_TRUE(matches(y[3], int64s({4}, {3, 3, 5, 1})));
  }
}

TEST(Specialization, TheMemoryLimitCountsViewsAndTheAxesOfEmptyTensors) {
  for (const std::string last : {"1", "0"}) {
    const std::string text = "g (float[1] x) => (float[] y) <int64[3] s = {10000000, 10000000, " +
                             last + "}> { e = Expand(x, s) y = ReduceSum(e) }";
    EXPECT_THAT(error_of([&] { output_type(text); }),
                ::testing::AllOf(HasSubstr("Expand 'e'"), HasSubstr("--max-memory")));
  }
}

TEST(Specialization, LeavesLongWorkOnConstantsToTheRun) {
  const Program program = compiled(R"(g () => (float[] y) <float[1,1,1,1] x = {1}> {
    y = AveragePool<kernel_shape = [500, 500], pads = [499, 499, 499, 499]>(x)
  })");
  EXPECT_GT(program.arena_size, 0);
}

TEST(Specialization, SequencesThatGrowFromOneStayApart) {
  const auto y = run(R"(g () => (y, z) <float[1] a = {1}, float[1] b = {2}, float[1] c = {3}> {
    start = SequenceConstruct(a)
    with_b = SequenceInsert(start, b)
    with_c = SequenceInsert(start, c)
    y = ConcatFromSequence<axis = 0>(with_b)
    z = ConcatFromSequence<axis = 0>(with_c)
  })");
  EXPECT_TRUE(matches(y[0], floats({2}, {1, 2})));
  EXPECT_TRUE(matches(y[1], floats({2}, {1, 3})));
}

TEST(Specialization, CopiesOfASequenceCountAsNodesButAppendingDoesNot) {
  const auto grown = [](const std::string& insert) {
    std::string nodes = "s0 = SequenceEmpty()\n";
    for (int i = 0; i < 100; ++i)
      nodes += fmt::format("s{} = SequenceInsert(s{}, {})\n", i + 1, i, insert);
    const std::string text =
        "g (float[1] x) => (y) <int64 front = {0}> {" + nodes + "y = SequenceLength(s100) }";
    return error_of([&] { run(text, {{"x", floats({1}, {1})}}, {.limits = {.max_nodes = 1000}}); });
  };
  EXPECT_EQ(grown("x"), "no error");
  EXPECT_THAT(grown("x, front"), HasSubstr("--max-nodes"));
}

TEST(Specialization, ARankThatKeepsDoublingIsRefused) {
  std::string nodes;
  for (int i = 0; i < 10; ++i) nodes += fmt::format("v{1} = Gather(v{0}, v{0})\n", i, i + 1);
  EXPECT_THAT(error_of([&] { output_type("g (int64[1,1] v0) => (int64[] v10) {" + nodes + "}"); }),
              HasSubstr("Gather 'v6': a tensor has 65 dimensions"));
}

TEST(Specialization, AnOmittedLastInputIsDroppedBeforeFolding) {
  const auto y = run(R"(g () => (float[] y) <float[1] a = {2}> { y = Sum(a, a, "") })");
  EXPECT_TRUE(matches(y[0], floats({1}, {4})));
}

TEST(Lowering, NestedConcatsShareOneBuffer) {
  constexpr int kDepth = 50;
  std::string nodes = "v0 = Neg(x)\n";
  std::vector<double> expected(kDepth + 1, 1);
  expected[kDepth / 2] = -1;
  for (int i = 0; i < kDepth; ++i) {
    const std::string inputs = i % 2 == 0 ? fmt::format("x, v{}", i) : fmt::format("v{}, x", i);
    nodes += fmt::format("v{} = Concat<axis = 0>({})\n", i + 1, inputs);
  }
  const Program program =
      compiled(fmt::format("g (float[1] x) => (float[] v{}) {{{}}}", kDepth, nodes));
  EXPECT_EQ(program.arena_size, 0);
  EXPECT_TRUE(
      matches(execute(program, std::vector{floats({1}, {1})})[0], floats({kDepth + 1}, expected)));
}

TEST(Lowering, MovementNeedsNoCallsButTheLastCopy) {
  const Program program = compiled(R"(
    g (float[2,3,4] x) => (float[] y) <int64[2] every_other = {0, 2}, int64[1] axis = {0}> {
      t = Transpose(x)
      picked = Gather(t, every_other)
      y = Unsqueeze(picked, axis)
    })");
  EXPECT_EQ(program.steps.size(), 1);
  EXPECT_EQ(program.arena_size, 0);
}

TEST(Lowering, ProducersWriteStraightIntoTheirPlace) {
  const Program program = compiled(R"(g (float[100] x) => (float[] y) {
    a = Sin(x)
    b = Cos(x)
    c = Exp(b)
    y = Concat<axis = 0>(a, c)
  })");
  EXPECT_EQ(program.steps.size(), 3);
  EXPECT_LE(program.arena_size, 448 + 2 * kRedZone);
}

TEST(Lowering, AnOperandReadInTwoOrdersIsNotOverwritten) {
  const auto y = run(R"(g (float[2,2] x) => (float[] y) {
    a = Neg(x)
    t = Transpose(a)
    y = Sub(a, t)
  })",
                     {{"x", floats({2, 2}, {1, 2, 5, 4})}});
  EXPECT_TRUE(matches(y[0], floats({2, 2}, {0, 3, -3, 0})));
}

TEST(Lowering, PaddingMayBeLongerThanTheData) {
  const auto padded = [](const std::string& mode) {
    return run("g (float[3] x) => (float[] y) <int64[2] pads = {5, 4}> { y = Pad<mode = \"" + mode +
                   "\">(x, pads) }",
               {{"x", floats({3}, {1, 2, 3})}})[0];
  };
  EXPECT_TRUE(matches(padded("reflect"), floats({12}, {2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3})));
  EXPECT_TRUE(matches(padded("wrap"), floats({12}, {2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1})));
}

}  // namespace
}  // namespace nnc::test
