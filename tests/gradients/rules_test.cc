// What central differences cannot tell: kinks, ties, zeros and costs. The values are PyTorch's.
#include <array>
#include <cmath>

#include "tests/gradients/differences.h"

namespace nnc::test {
namespace {

// The gradient of the sum of y, for x.
::testing::AssertionResult has_gradient(const std::string& nodes, const std::vector<double>& x,
                                        const std::vector<double>& expected) {
  const std::string text = with_opset(26, R"(
      g (float[N] x) => (float sum) <float zero = {0}, float one = {1}, float half = {0.5},
                                     int64 first = {0}, int64[3] row = {1, 1, -1}> {)" +
                                              nodes + " sum = ReduceSum<keepdims=0>(y) }");
  const Extents extents{std::ssize(x)};
  return matches(
      run_with(text, gradient_flags({"sum"}, {"x"}), {{"x", floats(extents, x)}}).at("x_grad"),
      floats(extents, expected));
}

TEST(GradientRules, FollowPyTorchAtKinks) {
  EXPECT_TRUE(has_gradient("y = Relu(x)", {-1, 0, 1}, {0, 0, 1}));
  EXPECT_TRUE(has_gradient("y = Abs(x)", {-1, 0, 1}, {-1, 0, 1}));
  EXPECT_TRUE(has_gradient("y = LeakyRelu<alpha=0.5>(x)", {0}, {0.5}));
  EXPECT_TRUE(has_gradient("y = PRelu(x, half)", {0}, {0.5}));
  EXPECT_TRUE(has_gradient("y = Elu<alpha=0.5>(x)", {0, 200}, {0.5, 1}));
  EXPECT_TRUE(has_gradient("y = Clip(x, zero, one)", {-1, 0, 1, 2}, {0, 1, 1, 0}));
  EXPECT_TRUE(has_gradient("y = HardSigmoid<alpha=0.25>(x)", {-2, 0, 2}, {0, 0.25, 0}));
  EXPECT_TRUE(has_gradient("y = HardSwish(x)", {-3, 3}, {0, 1}));
}

TEST(GradientRules, FollowPyTorchAtTies) {
  EXPECT_TRUE(has_gradient("y = Max(x, one)", {0, 1, 2}, {0, 0.5, 1}));
  EXPECT_TRUE(has_gradient("y = ReduceMin(x)", {1, 2, 1}, {0.5, 0, 0.5}));
  EXPECT_TRUE(
      has_gradient("t = Reshape(x, row) y = MaxPool<kernel_shape=[2]>(t)", {3, 3, 3}, {1, 1, 0}));
}

TEST(GradientRules, StayFiniteAtZeros) {
  EXPECT_TRUE(has_gradient("y = ReduceProd(x)", {2, 0, 3}, {0, 6, 0}));
  EXPECT_TRUE(has_gradient("y = ReduceProd(x)", {0, 0, 3}, {0, 0, 0}));
  EXPECT_TRUE(has_gradient("y = CumProd(x, first)", {2, 0, 3, 0, 5}, {1, 8, 0, 0, 0}));
  EXPECT_TRUE(has_gradient("y = ReduceL2(x)", {0, 0}, {0, 0}));
  EXPECT_TRUE(has_gradient("t = Relu(x) y = Sqrt(t)", {-1, 4}, {0, 0.25}));
  EXPECT_TRUE(has_gradient("y = Pow(x, zero)", {0}, {0}));
  EXPECT_TRUE(has_gradient("y = Pow(zero, x)", {0, 2}, {0, 0}));
}

TEST(GradientRules, GiveTheCofactorsOfASingularMatrix) {
  const std::string det = "s = Constant<value_ints = [3, 3]>() m = Reshape(x, s) y = Det(m)";
  EXPECT_TRUE(has_gradient(det, {0, 1, 0, 0, 0, 1, 0, 2, 4}, {-2, 0, 0, -4, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(has_gradient(det, {1, 2, 0, 2, 4, 1, 4, 8, 4}, {8, -4, 0, -8, 4, 0, 2, -1, 0}));
}

TEST(GradientRules, StayFiniteFarOut) {
  for (const std::string function : {"Softplus", "Gelu", "Mish", "Swish", "HardSwish"}) {
    EXPECT_TRUE(has_gradient("y = " + function + "(x)", {-1e4, 1e4}, {0, 1})) << function;
  }
  EXPECT_TRUE(has_gradient("y = ReduceLogSumExp(x)", {-1e4, 1e4}, {0, 1}));
  EXPECT_TRUE(has_gradient("y = LogSoftmax(x)", {-1e4, 1e4}, {1, -1}));
}

TEST(GradientRules, GoThroughAttention) {
  EXPECT_TRUE(has_gradient(R"(s = Constant<value_ints = [1, 1, 2, 1]>() v = Reshape(x, s)
                              q = Expand(zero, s) y = Attention<is_causal = 1>(q, q, v))",
                           {3, 5}, {1.5, 0.5}));
}

TEST(GradientRules, GiveZeroThroughSteps) {
  EXPECT_TRUE(has_gradient("t = Round(x) y = Mul(t, x)", {1.25, 2.75}, {1, 3}));
  EXPECT_TRUE(has_gradient("t = ArgMax(x) y = Cast<to=1>(t)", {1, 2}, {0, 0}));
  EXPECT_TRUE(has_gradient("t = Cast<to=6>(x) y = Cast<to=1>(t)", {1.5}, {0}));
}

TEST(GradientRules, PassThroughNarrowFloatsUnrounded) {
  EXPECT_TRUE(has_gradient("t = Cast<to=17>(x) u = Cast<to=1>(t) y = Mul(u, x)", {2}, {4}));
  EXPECT_TRUE(has_gradient("t = Cast<to=10>(x) u = Mul(t, t) y = Cast<to=1>(u)", {3}, {6}));
}

// Each weight of a filter of ones meets one input at each of its 2^5 positions in each image.
TEST(GradientRules, CoverConvolutionsOfAnyRank) {
  const std::string text = R"(
      g (float[2,2,3,3,3,3,3] x, float[1,2,2,2,2,2,2] W) => (float sum) {
        y = Conv(x, W)
        sum = ReduceSum<keepdims=0>(y)
      })";
  const auto filled = [](const Extents& extents, double value) {
    return floats(extents, std::vector<double>(product(extents), value));
  };
  const Extents filter{1, 2, 2, 2, 2, 2, 2};
  const auto out = run_with(text, gradient_flags({"sum"}, {"x", "W"}),
                            {{"x", filled({2, 2, 3, 3, 3, 3, 3}, 1)}, {"W", filled(filter, 1)}});
  EXPECT_TRUE(matches(out.at("W_grad"), filled(filter, 64)));
  EXPECT_EQ(out.at("x_grad").to_doubles()[243 / 2], 32);
}

TEST(GradientRules, SumOverASizeThatIsOneOnlyAtRunTime) {
  const std::string text = "g (float[A] a, float[B] b) => (float[] y) { y = Mul(a, b) }";
  const auto model = parse_model(text);
  for (const Extents& sizes : {Extents{1, 3}, {3, 1}, {3, 3}, {1, 1}}) {
    const Feeds feeds = random_feeds(*model, {}, {{"A", sizes[0]}, {"B", sizes[1]}});
    const Differences differences(model_bytes(text), feeds, {"a", "b"});
    EXPECT_TRUE(differences.agree({{"dim", "A=1..4"}, {"dim", "B=1..4"}})) << to_string(sizes);
  }
}

constexpr char kPowerLoop[] = R"(
    g (float x, int64 most, float bound) => (float y) <bool yes = {1}> {
      y = Loop(most, yes, x) <body = g (int64 i, bool c, float before) => (bool more, float after) {
        after = Mul(before, x)
        more = Less(after, bound)
      }>
    })";

TEST(LoopGradients, FollowTheTripsThatDataDecides) {
  for (const Settings& settings : {Settings{}, Settings{{"dim", "trips=0..20"}}}) {
    const auto slope = [&](std::int64_t most, double bound) {
      const Feeds feeds{
          {"x", floats({}, {2})}, {"most", int64s({}, {most})}, {"bound", floats({}, {bound})}};
      return run_with(kPowerLoop, gradient_flags({"y"}, {"x"}, settings), feeds).at("x_grad");
    };
    EXPECT_TRUE(matches(slope(0, 100), floats({}, {1})));
    EXPECT_TRUE(matches(slope(2, 100), floats({}, {12})));
    EXPECT_TRUE(matches(slope(10, 10), floats({}, {32})));
  }
}

TEST(LoopGradients, NeedABoundInGeneratedCode) {
  const auto compile_with = [](const Settings& settings) {
    return error_of([&] {
      compile_for_generation(
          *open_bytes(model_bytes(kPowerLoop), gradient_flags({"y"}, {"x"}, settings)));
    });
  };
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "add --dim trips=0..N", compile_with({}));
  EXPECT_EQ(compile_with({{"dim", "trips=0..20"}}), "no error");
}

constexpr char kSequence[] = R"(
    g (float[T,1,8] x, float[1,24,8] W, float[1,24,8] R) => (float[T,1,1,8] y) {
      y = GRU<hidden_size=8>(x, W, R)
    })";

TEST(LoopGradients, TakeMemoryInProportionToTheTrips) {
  const auto arena = [](int steps) {
    const Settings settings{{"dim", fmt::format("T={}", steps)}, {"recurrent", "loop"}};
    const auto session =
        open_bytes(model_bytes(kSequence), gradient_flags({"y"}, {"x", "W", "R"}, settings));
    return compile_for_generation(*session).arena_size;
  };
  EXPECT_LT(arena(4000), 4.2 * arena(1000));
}

// A step that touched the whole sequence would make the time quadratic.
TEST(LoopGradients, MakeNothingAsLongAsTheSequenceInAStep) {
  const Settings settings{{"dim", "T=1000"}, {"recurrent", "loop"}};
  const auto session =
      open_bytes(model_bytes(kSequence), gradient_flags({"y"}, {"x", "W", "R"}, settings));
  const auto is_long = [](const Node& node) {
    return !node.outputs.empty() && product(node.outputs[0]->type.shape).value() >= 1000;
  };
  int loops = 0;
  for (const Graph graph = specialize(session->model(), session->options());
       const auto& node : graph.nodes()) {
    for (const Subgraph& body : node->op.subgraphs()) {
      ++loops;
      EXPECT_FALSE(body->any_node(is_long));
    }
  }
  EXPECT_EQ(loops, 2);
}

Program fused_program(const Names& wrt, const Settings& settings) {
  return compile_for_generation(
      *open_bytes(model_bytes(kSequence), gradient_flags({"y"}, wrt, settings)));
}

int count_calls(const Program& program, std::string_view kernel) {
  int count = 0;
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    count += call && std::string_view(call->kernel->name).starts_with(kernel);
  });
  return count;
}

TEST(FusedGradients, TakeOneKernelAndAProductForEachThatIsAskedFor) {
  for (const Names& wrt : {Names{"x"}, Names{"R"}, Names{"x", "W", "R"}}) {
    const Program program = fused_program(wrt, {{"dim", "T=1..100"}});
    EXPECT_EQ(count_calls(program, "recurrent_backward"), 1);
    // This GRU resets before its product, so R takes a product for each gate.
    const int for_r = wrt.back() == "R" ? 2 : 0;
    EXPECT_EQ(count_calls(program, "packed_gemm"), 1 + std::ssize(wrt) + for_r);
  }
}

TEST(FusedGradients, TakeMemoryInProportionToTheStepsAndLessWithNarrowGates) {
  const auto arena = [](const char* steps, const char* saved) {
    return fused_program({"x", "W", "R"}, {{"dim", steps}, {"saved-gates", saved}}).arena_size;
  };
  EXPECT_LT(arena("T=4000", "f32"), 4.2 * arena("T=1000", "f32"));
  EXPECT_LT(arena("T=1000", "f16"), 0.85 * arena("T=1000", "f32"));
  EXPECT_EQ(arena("T=1000", "f16"), arena("T=1000", "bf16"));
}

TEST(RecurrentGradients, IgnoreWhatPadsARow) {
  const std::string text = R"(
      g (float[2,2,1] x, float[1,4,1] W, int32[2] lengths) => (float sum) {
        y = LSTM<hidden_size=1>(x, W, W, "", lengths)
        sum = ReduceSum<keepdims=0>(y)
      })";
  for (const char* form : {"fused", "loop", "unrolled", "primitive"}) {
    const auto padded_with = [&](double padding) {
      return run_with(text, gradient_flags({"sum"}, {"x", "W"}, {{"recurrent", form}}),
                      {{"x", floats({2, 2, 1}, {1, 2, 3, padding})},
                       {"W", floats({1, 4, 1}, {0.1, 0.2, 0.3, 0.4})},
                       {"lengths", Tensor::from_doubles(DType::int32, {2}, std::array{2.0, 1.0})}});
    };
    const auto clean = padded_with(0), dirty = padded_with(std::nan(""));
    EXPECT_TRUE(matches(dirty.at("x_grad"), clean.at("x_grad"))) << form;
    EXPECT_TRUE(matches(dirty.at("W_grad"), clean.at("W_grad"))) << form;
  }
}

TEST(RecurrentGradients, TakeABatchThatOneInputFixesAndAnotherNames) {
  for (const char* inputs : {"float[3,B,1] x, float[1,B,1] h", "float[3,2,1] x, float[1,B,1] h"}) {
    const std::string text = std::string("g (") + inputs + R"(, float[1,4,1] W) => (float[] y)
        <int32[2] lengths = {3, 2}> {
          y = LSTM<hidden_size=1, direction="reverse">(x, W, W, "", lengths, h)
        })";
    const Feeds feeds = random_feeds(*parse_model(text), {}, {{"B", 2}});
    const Differences differences(model_bytes(text), feeds, {"x", "h", "W"});
    EXPECT_TRUE(differences.agree({{"dim", "B=1..4"}, {"recurrent", "loop"}})) << inputs;
  }
}

TEST(RecurrentGradients, HaveGradientsThemselvesUnlessFused) {
  const std::string text = R"(
      <ir_version: 10, opset_import: ["" : 21, "ai.onnx.preview.training" : 1]>
      g (float[1,1,1] x) => (float[1,1,1] slope) <float[1,1,1] W = {1}> {
        y = RNN<hidden_size=1>(x, W, W)
        slope = ai.onnx.preview.training.Gradient<xs = ["x"], y = "y">(x)
      })";
  const auto curvature = [&](const char* form) {
    return run_with(text, gradient_flags({"slope"}, {"x"}, {{"recurrent", form}}),
                    {{"x", floats({1, 1, 1}, {0.5})}})
        .at("x_grad");
  };
  const double y = std::tanh(0.5);
  EXPECT_TRUE(matches(curvature("loop"), floats({1, 1, 1}, {-2 * y * (1 - y * y)})));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "add --recurrent loop",
                      error_of([&] { curvature("fused"); }));
}

TEST(LoopGradients, Nest) {
  const std::string text = R"(
      g (float[3,2,2] x, float[2,2] W, float[2] start) => (float[2] last, float[3,2,2] all)
        <float zero = {0}> {
        last, all = Scan(start, x) <num_scan_inputs = 1,
          body = g (float[2] h, float[2,2] rows) => (float[2] next, float[2,2] seen) {
            next, seen = Scan(h, rows) <num_scan_inputs = 1,
              body = g (float[2] s, float[2] row) => (float[2] t, float[2] shown) {
                total = ReduceSum<keepdims=0>(row)
                is_low = Less(total, zero)
                t = If(is_low) <
                  then_branch = g () => (float[2] p) { m = MatMul(s, W) p = Add(m, row) },
                  else_branch = g () => (float[2] q) { n = Sin(s) q = Mul(n, row) }>
                shown = Tanh(t)
              }>
          }>
      })";
  const auto model = parse_model(text);
  EXPECT_TRUE(Differences(model_bytes(text), random_feeds(*model), {"x", "W", "start"}).agree());
}

}  // namespace
}  // namespace nnc::test
