// Winograd's method, the sliding depthwise sums and max pools, against the same in float64.
#include "core/builder/expr.h"
#include "tests/products/random_case.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

bool calls(const Program& program, std::string_view kernel) {
  bool found = false;
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    found |= call && std::string_view(call->kernel->name).starts_with(kernel);
  });
  return found;
}

// Uniform, and such that their sums are `gain` times as large as the inputs.
Tensor weights_of(const Extents& extents, double gain = 1) {
  std::vector<double> values = random_floats(extents).to_doubles();
  for (double& value : values) value *= gain * std::sqrt(3.0 * extents[0] / product(extents));
  return floats(extents, values);
}

// Adds an axis with any padding, and gives its inputs.
std::int64_t add_axis(Case& c, Window& window, std::int64_t taps, std::int64_t stride,
                      std::int64_t dilation, std::int64_t outputs) {
  const std::int64_t span = (outputs - 1) * stride + (taps - 1) * dilation + 1;
  const std::int64_t most = std::min((taps - 1) * dilation + 1, (span - 1) / 2);
  const std::int64_t before = c.between(0, most), after = c.between(0, most);
  window.kernel.push_back(taps);
  window.strides.push_back(stride);
  window.dilations.push_back(dilation);
  window.pads_begin.emplace_back(before);
  window.pads_end.emplace_back(after);
  return span - before - after;
}

void expect_as_in_float64(Case& c, const Conv& op, const Extents& inputs, const Tensor& weights,
                          const Extents& outputs, double tolerance) {
  c.options.gemm = GemmProvider::automatic;
  Array x = c.array(inputs), bias = c.maybe({outputs[1]}), residual = c.maybe(outputs);
  if (!residual) x.symbols = {"batch"};
  const auto both = [&](Builder& builder, const Exprs& in) {
    const Exprs operands{in[0], builder.constant(weights), in[1], in[2]};
    Exprs wide = operands;
    for (Expr& operand : wide) {
      if (operand) operand = cast(operand, DType::float64);
    }
    return Exprs{builder.emit(op, operands), cast(builder.emit(op, wide), DType::float32)};
  };
  const std::vector<Tensor> results = c.run(c.build({x, bias, residual}, both));
  EXPECT_TRUE(matches(results[0], results[1], tolerance));
}

Activation any_activation(Case& c) {
  return c.chance(5) ? Activation{Fn::LeakyRelu, 0.1F} : c.activation();
}

TEST(Winograd, TakesAnyTapsPaddingAndDilation) {
  constexpr int kCases = 40;
  int taken = 0;
  for_each_case(kCases, [&](Case& c) {
    Conv op{.activation = any_activation(c)};
    const std::int64_t rank = c.between(1, 2), channels = c.pick({16, 21, 32, 70});
    const std::int64_t columns = c.pick({16, 19, 32, 67});
    Extents inputs{c.between(1, 2), channels}, outputs{inputs[0], columns};
    for (int axis = 0; axis < rank; ++axis) {
      outputs.push_back(rank == 1 ? c.between(200, 260) : c.between(12, 20));
      const std::int64_t taps = rank == 1 ? c.between(3, 12) : c.pick({1, 2, 3, 3, 3, 4, 5, 5, 8});
      inputs.push_back(add_axis(c, op.window, taps, 1, c.pick({1, 1, 1, 2, 3}), outputs.back()));
    }
    const Tensor weights = weights_of(joined({columns, channels}, op.window.kernel));
    expect_as_in_float64(c, op, inputs, weights, outputs, 1e-5);
    taken += calls(c.program, "winograd") ? 1 : 0;
  });
  EXPECT_GT(taken, kCases / 4);
}

TEST(SlidingDepthwise, TakesAnyPaddingAndChannels) {
  constexpr int kCases = 60;
  int taken = 0;
  for_each_case(kCases, [&](Case& c) {
    Conv op{.groups = c.pick({1, 2, 16, 19, 48}), .activation = any_activation(c)};
    Extents inputs{c.between(1, 2), op.groups}, outputs = inputs;
    if (!c.chance(3)) {
      outputs.push_back(c.between(1, 10));
      inputs.push_back(add_axis(c, op.window, c.between(1, 4), c.between(1, 3), c.between(1, 2),
                                outputs.back()));
    }
    outputs.push_back(c.between(5, 30));
    inputs.push_back(add_axis(c, op.window, c.pick({3, 5, 7}), c.between(1, 2), 1, outputs.back()));
    const Tensor weights = weights_of(joined({op.groups, 1}, op.window.kernel));
    expect_as_in_float64(c, op, inputs, weights, outputs, 1e-6);
    taken += calls(c.program, "sliding_depthwise") ? 1 : 0;
  });
  EXPECT_GT(taken, kCases / 4);
}

TEST(MaxPool, GivesWhatItDoesInFloat64) {
  int taken = 0;
  for_each_case(60, [&](Case& c) {
    Pool op;
    Extents inputs{c.between(1, 2), c.pick({2, 7, 16, 21})};
    for (int axis = 0; axis < 2; ++axis) {
      inputs.push_back(
          add_axis(c, op.window, c.between(2, 4), c.between(1, 3), 1, c.between(2, 9)));
    }
    Array x = c.array({inputs[0], inputs[2], inputs[3], inputs[1]});
    x.values[c.between(0, std::ssize(x.values) - 1)] = c.chance(2) ? NAN : -INFINITY;
    Tensor pixels = floats(x.extents, x.values);
    BuildContext context{c.options};
    Builder builder(context);
    const Expr image = move_axis(builder.input("x", type_of(pixels)), 3, 1);
    const Expr wide = builder.emit(op, {cast(image, DType::float64)});
    const Graph graph = builder.finish({builder.emit(op, {image}), cast(wide, DType::float32)});
    const Program program = lower(graph, {kernels_for(c.pick(available_isas())), c.options});
    const std::vector<Tensor> results = execute(program, {&pixels, 1});
    EXPECT_TRUE(matches(results[0], results[1], 0));
    taken += calls(program, "max_pool_floats") ? 1 : 0;
  });
  EXPECT_GT(taken, 20);
}

TEST(Pixels, TakeAFactorForEachOfAFewChannels) {
  for_each_case(20, [](Case& c) {
    const std::int64_t images = c.between(1, 2), channels = c.between(8, 33);
    Array x = c.array({images, c.between(60, 90), channels});
    Array factors = c.array({c.pick({1, images}), 1, channels}), expected = x;
    for_each_index(x.extents, [&](const Extents& i) { expected.at(i) *= factors.at(i); });
    expect_close(c.run(Elementwise{Fn::Prod}, {x, factors}, {0})[0], expected);
  });
}

// A convolution of a square image, with padding that keeps its size.
struct Layer {
  Tensor weights;
  std::int64_t side = 24;

  Extents inputs() const { return {1, weights.extents()[1], side, side}; }

  Program program(const Options& options = {}, DType dtype = DType::float32) const {
    const std::int64_t taps = weights.extents()[2], pad = taps / 2;
    BuildContext context{options};
    Builder builder(context);
    const Expr x = builder.input("x", {DType::float32, to_shape(inputs())});
    const Conv op{{{taps, taps}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}}};
    const Expr y = builder.emit(op, {cast(x, dtype), cast(builder.constant(weights), dtype)});
    return lower(builder.finish({y}), {kernels_for(available_isas().back()), options});
  }

  std::vector<double> run(const Tensor& x, const Options& options = {},
                          DType dtype = DType::float32) const {
    return execute(program(options, dtype), {&x, 1})[0].to_doubles();
  }
};

// The bounds of docs/architecture.md, relative to the root mean square of the results.
constexpr double kTypicalError = 3e-6, kLargestError = 4e-5;

// The last layer is too large to transform all its weights at once.
TEST(Winograd, ErrorStaysWithinItsBound) {
  for (const Layer& layer :
       {Layer{weights_of({32, 32, 3, 3})}, Layer{weights_of({32, 32, 5, 5})},
        Layer{weights_of({32, 32, 5, 5}, 10)}, Layer{weights_of({130, 130, 3, 3}), 16}}) {
    ASSERT_TRUE(calls(layer.program(), "winograd"));
    const Tensor x = random_floats(layer.inputs(), 1);
    const std::vector<double> found = layer.run(x), exact = layer.run(x, {}, DType::float64);
    double largest = 0, errors = 0, squares = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      largest = std::max(largest, std::abs(found[i] - exact[i]));
      errors += std::pow(found[i] - exact[i], 2);
      squares += exact[i] * exact[i];
    }
    EXPECT_LT(std::sqrt(errors / squares), kTypicalError);
    EXPECT_LT(largest / std::sqrt(squares / exact.size()), kLargestError);
    EXPECT_LT(largest, 1e-4);
  }
}

TEST(Winograd, AnInfinityOrANanReachesOnlyItsOwnWindows) {
  const Layer layer{weights_of({32, 32, 3, 3})};
  ASSERT_TRUE(calls(layer.program(), "winograd"));
  Tensor x = random_floats(layer.inputs(), 1);
  x.as<float>()[0] = NAN;
  x.as<float>()[5 * layer.side + 9] = INFINITY;
  x.as<float>()[x.size() - 3] = -INFINITY;
  const std::vector<double> found = layer.run(x), expected = layer.run(x, {.optimize = false});
  const double bound = kLargestError * std::sqrt(1.0 / 3);  // inputs are uniform, with a gain of 1
  for (std::size_t i = 0; i < found.size(); ++i) {
    const bool agrees = found[i] == expected[i] || std::abs(found[i] - expected[i]) < bound;
    ASSERT_TRUE(std::isnan(expected[i]) ? std::isnan(found[i]) : agrees) << "at element " << i;
  }
}

TEST(Winograd, IsLeftOutWhereItWouldChangeTooMuch) {
  const Extents extents{32, 32, 3, 3};
  const Layer trained{weights_of(extents)};
  EXPECT_FALSE(calls(trained.program({.optimize = false}), "winograd"));
  EXPECT_FALSE(calls(trained.program({.swappable = true}), "winograd"));
  EXPECT_FALSE(calls(Layer{weights_of(extents, 100)}.program(), "winograd"));
  EXPECT_FALSE(calls(Layer{weights_of(extents, 1e-36)}.program(), "winograd"));

  // One loud channel is enough.
  Tensor uneven = weights_of(extents);
  for (float& weight : uneven.as<float>().last(32 * 3 * 3)) weight *= 60;
  EXPECT_FALSE(calls(Layer{uneven}.program(), "winograd"));

  // Sums of whole numbers stay exact, and so do those of sixty-fourths.
  for (const double unit : {1.0, 1.0 / 64}) {
    std::vector<double> values = random_floats(extents).to_doubles();
    for (double& value : values) value = std::round(value * 0.6) * unit;
    EXPECT_FALSE(calls(Layer{floats(extents, values)}.program(), "winograd"));
  }
}

}  // namespace
}  // namespace nnc::test
