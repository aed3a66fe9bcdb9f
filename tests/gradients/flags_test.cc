// What --grad and --wrt do to a model's inputs and outputs, and what they refuse.
#include "interpreter/runner.h"
#include "tests/gradients/differences.h"

namespace nnc::test {
namespace {

using ::testing::IsSubstring;

constexpr char kLinear[] = R"(
    g (float[N,2] x, int64 unused) => (float[N,2] y, float loss, int64[N,1] best)
      <float[2] W = {2, 3}, int64[1] last = {-1}> {
      y = Mul(x, W)
      loss = ReduceSum<keepdims=0>(y)
      best = ArgMax<axis=1>(y)
    })";

const Feeds kInputs{{"x", floats({2, 2}, {1, 2, 3, 4})}, {"unused", int64s({}, {0})}};

Feeds with(Feeds feeds, const Feeds& more) {
  feeds.insert(more.begin(), more.end());
  return feeds;
}

std::string refusal(const std::string& text, const Settings& settings,
                    const Feeds& feeds = kInputs) {
  return error_of([&] { run_with(text, settings, feeds); });
}

template <class Ports>
Names names_of(const Ports& ports) {
  Names names;
  for (const auto& port : ports) names.push_back(port.name);
  return names;
}

TEST(GradientFlags, AddInputsAndOutputsInTheirOrder) {
  const auto session = open_bytes(model_bytes(kLinear), gradient_flags({"loss", "y"}, {"W", "x"}));
  const Model& model = session->model();
  EXPECT_EQ(names_of(model.inputs), (Names{"x", "unused", "y_grad", "loss_grad", "W"}));
  EXPECT_EQ(names_of(model.outputs), (Names{"y", "loss", "best", "W_grad", "x_grad"}));
  EXPECT_EQ(to_string(model.inputs[2]), "float32[N, 2]");
}

TEST(GradientFlags, WeighTheOutputsBySeeds) {
  const auto out = run_with(
      kLinear, gradient_flags({"y", "loss"}, {"x", "W"}),
      with(kInputs, {{"y_grad", floats({2, 2}, {1, 0, 0, 0})}, {"loss_grad", floats({}, {10})}}));
  EXPECT_TRUE(matches(out.at("y"), floats({2, 2}, {2, 6, 6, 12})));
  EXPECT_TRUE(matches(out.at("x_grad"), floats({2, 2}, {22, 30, 20, 30})));
  EXPECT_TRUE(matches(out.at("W_grad"), floats({2}, {41, 60})));
}

TEST(GradientFlags, ServeAGivenWeightAndTheStoredOneFromOneProgram) {
  const auto session = open_bytes(model_bytes(kLinear), gradient_flags({"loss"}, {"x", "W"}));
  Runner runner(session);
  EXPECT_TRUE(matches(runner.run(kInputs)[3], floats({2, 2}, {2, 3, 2, 3})));
  const Feeds other = with(kInputs, {{"W", floats({2}, {5, 7})}, {"loss_grad", floats({}, {2})}});
  EXPECT_TRUE(matches(runner.run(other)[3], floats({2, 2}, {10, 14, 10, 14})));
  EXPECT_TRUE(matches(runner.run(kInputs)[1], floats({}, {26})));
  EXPECT_EQ(session->programs().size(), 1);
}

TEST(GradientFlags, GoWithOtherOptions) {
  const auto out = run_with(
      kLinear, gradient_flags({"loss"}, {"W"}, {{"output", "y"}, {"freeze", "loss_grad=2"}}),
      kInputs);
  EXPECT_EQ(out.size(), 2);
  EXPECT_TRUE(matches(out.at("W_grad"), floats({2}, {8, 12})));
}

TEST(GradientFlags, ReachAWeightWhereverItLies) {
  const std::string text = R"(
      g (float[2] x, bool flag) => (float[2] y) <float[2] outer = {1, 2}> {
        node = Constant<value = float[2] {3, 4}>()
        first = Mul(x, node)
        second = If(flag) <
          then_branch = g () => (float[2] p) <float[2] inner = {5, 6}> {
            scaled = Mul(first, inner)
            p = Mul(scaled, outer)
          },
          else_branch = g () => (float[2] q) { q = Neg(first) }>
        y = Scan(second) <num_scan_inputs = 1, body = g (float e) => (float s) {
          scanned = Constant<value = float {2}>()
          s = Mul(e, scanned)
        }>
      })";
  const auto out = run_with(text, gradient_flags({"y"}, {"node", "outer", "inner", "scanned"}),
                            {{"x", floats({2}, {1, 1})},
                             {"flag", Tensor::scalar(DType::boolean, 1)},
                             {"y_grad", floats({2}, {1, 1})}});
  EXPECT_TRUE(matches(out.at("y"), floats({2}, {30, 96})));
  EXPECT_TRUE(matches(out.at("node_grad"), floats({2}, {10, 24})));
  EXPECT_TRUE(matches(out.at("outer_grad"), floats({2}, {30, 48})));
  EXPECT_TRUE(matches(out.at("inner_grad"), floats({2}, {6, 16})));
  EXPECT_TRUE(matches(out.at("scanned_grad"), floats({}, {63})));
}

TEST(GradientFlags, NameWhatIsWrong) {
  EXPECT_PRED_FORMAT2(IsSubstring, "no input or weight 'w'; those that hold floats are 'x', 'W'",
                      refusal(kLinear, gradient_flags({"loss"}, {"w"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "--grad: there is no tensor 'z'",
                      refusal(kLinear, gradient_flags({"z"}, {"x"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "'last' is int64[1], and only a tensor of floats",
                      refusal(kLinear, gradient_flags({"loss"}, {"last"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "'best' is int64, and only a tensor of floats",
                      refusal(kLinear, gradient_flags({"best"}, {"x"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "'x' is named twice",
                      refusal(kLinear, gradient_flags({"loss"}, {"x", "x"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "--grad needs a --wrt", refusal(kLinear, {{"grad", "y"}}));
  EXPECT_PRED_FORMAT2(IsSubstring, "--wrt needs a --grad", refusal(kLinear, {{"wrt", "x"}}));
  EXPECT_PRED_FORMAT2(IsSubstring, "input 'y_grad': it was not given",
                      refusal(kLinear, gradient_flags({"y"}, {"x"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "the gradient that arrives at 'y' has the shape [1, 2]",
                      refusal(kLinear, gradient_flags({"y"}, {"x"}),
                              with(kInputs, {{"y_grad", floats({1, 2}, {1, 1})}})));
  EXPECT_PRED_FORMAT2(IsSubstring, "would be 'x_grad', but the model has a tensor of that name",
                      refusal("g (float x) => (float x_grad) { x_grad = Neg(x) }",
                              gradient_flags({"x_grad"}, {"x"})));
  EXPECT_PRED_FORMAT2(IsSubstring, "'x' is frozen",
                      refusal("g (float x) => (float y) { y = Neg(x) }",
                              gradient_flags({"y"}, {"x"}, {{"freeze", "x=1"}}), {}));
}

TEST(GradientFlags, RefuseANodeOnlyOnAPath) {
  const std::string text = R"(
      g (float[2] x, float[2] w) => (float y) <float scale = {0.5}, int8 zero = {0}> {
        [shrink] bytes = QuantizeLinear(x, scale, zero)
        [restore] coarse = DequantizeLinear(bytes, scale, zero)
        terms = Mul(coarse, w)
        y = ReduceSum<keepdims=0>(terms)
      })";
  const Feeds feeds{{"x", floats({2}, {1, 2.1})}, {"w", floats({2}, {1, 1})}};
  EXPECT_TRUE(matches(run_with(text, gradient_flags({"y"}, {"w"}), feeds).at("w_grad"),
                      floats({2}, {1, 2})));
  const std::string problem = refusal(text, gradient_flags({"y"}, {"x"}), feeds);
  EXPECT_PRED_FORMAT2(IsSubstring, "DequantizeLinear 'restore'", problem);
  EXPECT_PRED_FORMAT2(IsSubstring, "has no gradient", problem);
}

TEST(GradientFlags, RefuseARealThatDecidesAShape) {
  const std::string text = R"(
      g (float[3] x, float[2] roi) => (float y) <int64[1] size = {2}> {
        [zoom] part = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">(
            x, roi, , size)
        y = ReduceSum<keepdims=0>(part)
      })";
  const Feeds feeds{{"x", floats({3}, {1, 2, 4})}, {"roi", floats({2}, {0.25, 1})}};
  EXPECT_TRUE(matches(run_with(text, gradient_flags({"y"}, {"x"}), feeds).at("x_grad"),
                      floats({3}, {0.5, 0.5, 1})));
  EXPECT_PRED_FORMAT2(IsSubstring, "Resize 'zoom': a value that decides a shape has no gradient",
                      refusal(text, gradient_flags({"y"}, {"roi"}), feeds));
}

TEST(GradientOperator, NestsAndStartsFromAnyTensor) {
  const std::string text = R"(
      <ir_version: 10, opset_import: ["" : 21, "ai.onnx.preview.training" : 1]>
      g (float x, float other) => (float first, float second, float elsewhere) {
        square = Mul(x, x)
        y = Mul(square, x)
        first = ai.onnx.preview.training.Gradient<xs = ["x"], y = "y">(x)
        second = ai.onnx.preview.training.Gradient<xs = ["x"], y = "first">(x)
        elsewhere = ai.onnx.preview.training.Gradient<xs = ["square"], zs = ["x"], y = "y">(square, other)
      })";
  const auto out = run(text, {{"x", floats({}, {2})}, {"other", floats({}, {7})}});
  EXPECT_TRUE(matches(out[0], floats({}, {12})));
  EXPECT_TRUE(matches(out[1], floats({}, {12})));
  EXPECT_TRUE(matches(out[2], floats({}, {7})));
}

}  // namespace
}  // namespace nnc::test
