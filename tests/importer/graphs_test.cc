// How graphs, subgraphs and functions are imported, and how bad ones are refused.
#include <onnx/onnx_pb.h>

#include "importers/load.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using ::testing::IsSubstring;

const Feeds kX = {{"x", floats({2}, {-1, 2})}};

std::string graph_of(const std::string& nodes) { return "g (float[2] x) => (y) {" + nodes + "}"; }

std::string with_functions(const std::string& nodes, const std::vector<std::string>& functions) {
  const std::string opsets = R"(opset_import: ["" : 21, "my" : 1])";
  std::string text = "<ir_version: 10, " + opsets + ">" + graph_of(nodes);
  for (const std::string& function : functions) {
    text += R"(<domain: "my", )" + opsets + (function[0] == ',' ? "" : ">") + function;
  }
  return text;
}

TEST(Graphs, NodesMayBeInAnyOrder) {
  EXPECT_TRUE(
      matches(run(graph_of("y = Add(a, b)  b = Neg(a)  a = Relu(x)"), kX)[0], floats({2}, {0, 0})));
}

TEST(Graphs, ALongBackwardChainDoesNotOverflowTheStack) {
  constexpr int kLength = 50'000;
  std::string nodes = "y = Neg(v1) ";
  for (int i = 1; i < kLength - 1; ++i) nodes += fmt::format("v{} = Neg(v{}) ", i, i + 1);
  nodes += fmt::format("v{} = Neg(x)", kLength - 1);
  EXPECT_EQ(parse_model(graph_of(nodes))->graph.nodes().size(), kLength);
}

TEST(Graphs, AnInitializerThatIsAnInputIsADefault) {
  const std::string graph =
      "g (float[2] w, float[2] x) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }";
  EXPECT_TRUE(matches(run(graph, kX)[0], floats({2}, {9, 22})));
  const Feeds both = {{"x", kX.at("x")}, {"w", floats({2}, {1, 1})}};
  EXPECT_TRUE(matches(run(graph, both)[0], floats({2}, {0, 3})));
  EXPECT_EQ(parse_model(graph)->inputs.back().name, "w");
  EXPECT_EQ(parse_model(R"(<ir_version: 3, opset_import: ["" : 8]>)" + graph)->inputs.size(), 1);
}

TEST(Graphs, BranchesCaptureValuesAtAnyDepth) {
  const std::string text = R"(g (float[2] x, bool c) => (y) {
    y = If(c) <
      then_branch = t () => (r) {
        r = If(c) <then_branch = tt () => (s) { s = Add(x, later) },
                   else_branch = te () => (s) { s = Identity(x) }>
      },
      else_branch = e () => (later) { later = Neg(x) }>
    later = Relu(x)
  })";
  const auto result = [&](double condition) {
    return run(text, {{"x", kX.at("x")}, {"c", Tensor::scalar(DType::boolean, condition)}})[0];
  };
  EXPECT_TRUE(matches(result(1), floats({2}, {-1, 4})));
  EXPECT_TRUE(matches(result(0), floats({2}, {1, -2})));
}

TEST(Graphs, AllUnsupportedOperatorsAreListed) {
  const auto model = parse_model(
      graph_of("a = Frobnicate(x)  b = Frobnicate(a)  c = ImageDecoder(b)  y = Relu<leak = 1>(c)"));
  const std::vector<std::string> expected = {
      "Frobnicate (node 'a' and 1 more): this operator is not supported",
      "ImageDecoder (node 'c'): image decoding is not supported",
      "Relu (node 'y'): attribute 'leak' is unknown at opset 21",
  };
  EXPECT_EQ(model->unsupported, expected);
}

TEST(Graphs, BadOnesAreRefusedWithTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {graph_of("a = Neg(y)  y = Neg(a)"), "cycle"},
      {graph_of("y = Neg(ghost)"), "Neg 'y': value 'ghost' is undefined"},
      {graph_of("a = Neg(x)"), "value 'y' is undefined"},
      {graph_of("y = Neg(x)  y = Abs(x)"), "'y' is defined twice"},
      {graph_of("y = Neg(x, x)"), "at most 1 inputs"},
      {graph_of("y, z = Neg(x)"), "at most 1 outputs"},
      {graph_of("y = Add(x)"), "input 1 is missing"},
      {graph_of("y = Concat(x, x)"), "attribute 'axis' is missing"},
      {graph_of("y = Softmax<axis = 0.5>(x)"), "'axis' must be an integer, but is a float"},
      {graph_of("y = Softmax<axes = [0]>(x)"), "attribute 'axes' is unknown"},
      {graph_of(R"(y = Gelu<approximate = "fast">(x))"), "must be one of none, tanh"},
      {graph_of("y = MaxPool<kernel_shape = [1], strides = [0]>(x)"), "strides must be positive"},
      {graph_of("y = Cast<to = 14>(x)"), "complex tensors are not supported"},
      {graph_of("y = HannWindow<wobble = 1>(x)"), "wobble"},
      {with_opset(13, graph_of("y = Mish(x)")), "needs opset 18"},
  };
  for (const auto& entry : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, entry.second, error_of([&] { run(entry.first, kX); }));
  }
}

TEST(Graphs, NestingHasALimit) {
  std::string nodes = "y = Neg(x)";
  for (int depth = 0; depth < 40; ++depth) {
    nodes = "y = If(c) <then_branch = t () => (y) {" + nodes +
            "}, else_branch = e () => (y) { y = Abs(x) }>";
  }
  const std::string text = "g (float[2] x, bool c) => (y) {" + nodes + "}";
  EXPECT_PRED_FORMAT2(IsSubstring, "--max-nesting", error_of([&] { parse_model(text); }));
  EXPECT_EQ(parse_model(text, {.max_nesting = 40})->graph.nodes().size(), 1);
}

TEST(Graphs, NestingPastWhatProtobufParsesIsCalledThat) {
  onnx::ModelProto model;
  onnx::GraphProto* graph = model.mutable_graph();
  for (int depth = 0; depth < 510; ++depth) graph = graph->add_node()->add_attribute()->mutable_g();
  EXPECT_PRED_FORMAT2(IsSubstring, "graphs nest",
                      error_of([&] { load_model_bytes(model.SerializeAsString()); }));
}

TEST(Functions, TakeAttributesAndDefaults) {
  const std::string text =
      with_functions("a = my.Leak<slope = 0.25>(x)  b = my.Leak(x)  y = Concat<axis = 0>(a, b)",
                     {"Leak <slope: float = 0.5> (v) => (r) { r = my.Inner<a: float = @slope>(v) }",
                      "Inner <a> (v) => (r) { r = LeakyRelu<alpha: float = @a>(v) }"});
  EXPECT_TRUE(matches(run(text, kX)[0], floats({4}, {-0.25, 2, -0.5, 2})));
}

TEST(Functions, MayOmitInputsAndOutputs) {
  const std::string text =
      with_functions(R"(one = Constant<value_float = 1.0>()  "", y = my.Limit(x, "", one))",
                     {"Limit (v, low, high) => (n, r) { n = Neg(v)  r = Clip(v, low, high) }"});
  EXPECT_TRUE(matches(run(text, kX)[0], floats({2}, {-1, 1})));
}

TEST(Functions, AreToldApartByOverload) {
  const std::string text =
      with_functions("a = my.F:first(x)  y = my.F:second(a)",
                     {R"(, overload: "first"> F (v) => (r) { r = Neg(v) })",
                      R"(, overload: "second"> F (v) => (r) { r = Relu(v) })"});
  EXPECT_TRUE(matches(run(text, kX)[0], floats({2}, {1, 0})));
}

TEST(Functions, MayNotCallThemselves) {
  const std::string text = with_functions(
      "y = my.A(x)", {"A (v) => (r) { r = my.B(v) }", "B (v) => (r) { r = my.A(v) }"});
  EXPECT_PRED_FORMAT2(IsSubstring, "'A' is recursive", error_of([&] { parse_model(text); }));
}

TEST(Functions, ExpansionHasALimit) {
  std::vector<std::string> functions = {"F0 (v) => (r) { r = Neg(v) }"};
  for (int i = 1; i <= 30; ++i) {
    functions.push_back(
        fmt::format("F{0} (v) => (r) {{ a = my.F{1}(v)  r = my.F{1}(a) }}", i, i - 1));
  }
  const std::string text = with_functions("y = my.F30(x)", functions);
  EXPECT_PRED_FORMAT2(IsSubstring, "--max-nodes", error_of([&] { parse_model(text); }));
}

TEST(Functions, OfTheStandardStandInForMissingRows) {
  const std::string text = "g () => (y) <int64 n = {4}> { y = HannWindow(n) }";
  EXPECT_TRUE(matches(run(text)[0], floats({4}, {0, 0.5, 1, 0.5})));
}

TEST(Opsets, ANewerOneRunsWithANote) {
  const auto model = parse_model(with_opset(99, "g (float x) => (y) { y = Neg(x) }"));
  EXPECT_TRUE(matches(run(model, {{"x", floats({}, {2})}})[0], floats({}, {-2})));
  ASSERT_EQ(model->notes.size(), 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "opset 99 is newer", model->notes[0]);
  EXPECT_TRUE(parse_model(graph_of("y = Neg(x)"))->notes.empty());
  EXPECT_EQ(parse_model(with_opset(99, graph_of("y = Neg<novel = 1>(x)")))->unsupported.size(), 1);
}

}  // namespace
}  // namespace nnc::test
