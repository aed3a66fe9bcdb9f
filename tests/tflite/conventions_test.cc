// How a TFLite file's names, shapes, buffers, state and loops are read.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/input_binding.h"
#include "core/ir/ops.h"
#include "importers/load.h"
#include "interpreter/runner.h"
#include "tests/support/models.h"
#include "tests/tflite/models.h"

namespace nnc::test {
namespace {

constexpr char kNegation[] = R"({
  "tensors": {"serving_default_x:0": {"shape": [1, 2], "shape_signature": [-1, 2]}, "Call:0": {}},
  "inputs": [0], "outputs": [1], "operators": [{"op": "NEG", "in": [0], "out": [1]}]})";

TEST(TfliteNames, ASignatureNamesThePortsAndAnInputKeepsItsTensorsNameToo) {
  const Model model = load_model_bytes(tflite_bytes({kNegation}, R"({"signature_defs": [{
    "inputs": [{"name": "x", "tensor_index": 0}], "outputs": [{"name": "y", "tensor_index": 1}]}]})"));
  EXPECT_EQ(model.outputs.at(0).name, "y");
  EXPECT_EQ(find_input(model, "serving_default_x:0").name, "x");
  EXPECT_EQ(to_string(model.inputs.at(0)), "float32[x_dim0, 2]");
}

TEST(TfliteNames, PortsWithoutNamesAreNumbered) {
  const auto model = tflite_model({R"({"tensors": {"a": {"name": ""}, "b": {"name": ""}},
    "inputs": ["a"], "outputs": ["b", "a"], "operators": [{"op": "NEG", "in": ["a"], "out": ["b"]}]})"});
  EXPECT_EQ(model->inputs.at(0).name, "input_0");
  EXPECT_EQ(model->outputs.at(1).name, "output_1");
}

TEST(TfliteShapes, AnOpenDimensionTakesAnySize) {
  const Feeds feeds{{"serving_default_x:0", floats({2, 2}, {1, 2, 3, 4})}};
  EXPECT_TRUE(matches(run(tflite_model({kNegation}), feeds)[0], floats({2, 2}, {-1, -2, -3, -4})));
}

TEST(TfliteBuffers, OneMayLiePastTheFlatBufferAtAnyAlignment) {
  std::string bytes =
      tflite_bytes({R"({"tensors": {"w": {"shape": [2], "buffer": 1}}, "outputs": ["w"]})"},
                   R"({"buffers": [{}, {"offset": 1001, "size": 8}]})");
  const Tensor weights = floats({2}, {1.5, -2});
  bytes.resize(1001);
  bytes.append(reinterpret_cast<const char*>(weights.data()), weights.byte_size());
  EXPECT_TRUE(matches(run(std::make_shared<const Model>(load_model_bytes(bytes)))[0], weights));

  bytes.pop_back();
  EXPECT_THAT(error_of([&] { load_model_bytes(bytes); }),
              testing::HasSubstr("buffer 1 ends past the file"));
}

TEST(TfliteBuffers, FourBitWeightsComeLowHalfFirst) {
  const std::string bytes = tflite_bytes({R"({
    "tensors": {"w": {"type": "INT4", "shape": [3], "buffer": 1, "scale": 0.5}, "y": {}},
    "outputs": ["y"], "operators": [{"op": "DEQUANTIZE", "in": ["w"], "out": ["y"]}]})"},
                                         R"({"buffers": [{}, {"data": [135, 15]}]})");
  EXPECT_TRUE(matches(run(std::make_shared<const Model>(load_model_bytes(bytes)))[0],
                      floats({3}, {3.5, -4, -0.5})));
}

TEST(TfliteState, StartsAtItsInitialValueAndIsCarriedUntilAReset) {
  const auto model = tflite_model(accumulator());
  EXPECT_EQ(model->inputs.size(), 1);
  EXPECT_EQ(model->outputs.size(), 1);

  Runner runner(std::make_shared<const Session>(model));
  const Feeds feeds{{"x", floats({2}, {1, 2})}};
  EXPECT_TRUE(matches(runner.run(feeds)[0], floats({2}, {11, 22})));
  EXPECT_TRUE(matches(runner.run(feeds)[0], floats({2}, {12, 24})));
  runner.reset();
  EXPECT_TRUE(matches(runner.run(feeds)[0], floats({2}, {11, 22})));
  EXPECT_THAT(error_of([&] {
                run(model, {{"x", floats({2}, {1, 2})}, {"total", floats({2}, {0, 0})}});
              }),
              testing::HasSubstr("there is no input 'total'"));
}

// As Keras writes a recurrent layer: list[i] = 2 * x[i], by cutting the list and joining it again.
TEST(TfliteLoops, OneThatFillsAListIsCountedAndScansIt) {
  const std::string values =
      R"("i": {"type": "INT32"}, "list": {"shape": [3]}, "x": {"shape": [3]})";
  const auto model = tflite_model(
      {R"({"tensors": {"zero": {"type": "INT32", "values": [0]}, "empty": {"shape": [3], "values": [0, 0, 0]},
                       "x": {"shape": [3]}, "count": {"type": "INT32"}, "y": {}, "same": {}},
           "inputs": ["x"], "outputs": ["y", "count"],
           "operators": [{"op": "WHILE", "in": ["zero", "empty", "x"], "out": ["count", "y", "same"],
                          "WhileOptions": {"cond_subgraph_index": 1, "body_subgraph_index": 2}}]})",
       R"({"tensors": {)" + values +
           R"(, "end": {"type": "INT32", "values": [3]}, "more": {"type": "BOOL"}},
           "inputs": ["i", "list", "x"], "outputs": ["more"],
           "operators": [{"op": "LESS", "in": ["i", "end"], "out": ["more"]}]})",
       R"({"tensors": {)" + values + R"(, "one": {"type": "INT32", "values": [1]},
             "first": {"type": "INT32", "shape": [1], "values": [0]},
             "rest": {"type": "INT32", "shape": [1], "values": [-1]},
             "next": {"type": "INT32"}, "at": {"type": "INT32"}, "past": {"type": "INT32"},
             "step": {}, "item": {}, "before": {}, "after": {}, "filled": {}},
           "inputs": ["i", "list", "x"], "outputs": ["next", "filled", "x"],
           "operators": [{"op": "ADD", "in": ["i", "one"], "out": ["next"]},
                         {"op": "RESHAPE", "in": ["i", "rest"], "out": ["at"]},
                         {"op": "RESHAPE", "in": ["next", "rest"], "out": ["past"]},
                         {"op": "GATHER", "in": ["x", "at"], "out": ["step"]},
                         {"op": "ADD", "in": ["step", "step"], "out": ["item"]},
                         {"op": "SLICE", "in": ["list", "first", "at"], "out": ["before"]},
                         {"op": "SLICE", "in": ["list", "past", "rest"], "out": ["after"]},
                         {"op": "CONCATENATION", "in": ["before", "item", "after"], "out": ["filled"]}]})"});
  for (const bool optimizes : {false, true}) {
    const std::vector<Data> results =
        run(model, {{"x", floats({3}, {1, 2, 3})}}, {.optimize = optimizes});
    EXPECT_TRUE(matches(results[0], floats({3}, {2, 4, 6})));
    EXPECT_TRUE(matches(results[1], integers(DType::int32, {}, {3})));
  }
  const Graph graph = optimize(specialize(*model, {}), {});
  EXPECT_TRUE(graph.any_node(
      [](const Node& node) { return node.op.as<Loop>() && node.op.as<Loop>()->trips == 3; }));
  EXPECT_FALSE(graph.any_node([](const Node& node) { return node.op.as<Concat>(); }));
}

}  // namespace
}  // namespace nnc::test
