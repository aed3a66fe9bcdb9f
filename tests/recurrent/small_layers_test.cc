// Small layers that go sample by sample, as in a guitar amplifier's model.
#include <cmath>

#include "core/lowering/lowering.h"
#include "tests/recurrent/support.h"

namespace nnc::test {
namespace {

// As PyTorch exports a layer with its batch first, a dense head, and a skip from the first input.
struct Amplifier {
  bool is_lstm = true;
  int inputs = 1, hidden = 16, outputs = 1;
  bool has_bias = true, has_head = true, has_skip = true;
  std::string activation = "Identity";

  std::string text(ModelWriter& m) const {
    const int rows = (is_lstm ? 4 : 3) * hidden;
    const std::string operands =
        fmt::format("{}, {}, {}, {}, , h", m.add("Transpose<perm = [1, 0, 2]>(x)"),
                    m.weights({1, rows, inputs}), m.weights({1, rows, hidden}),
                    has_bias ? m.weights({1, 2 * rows}) : "");
    m.add_lines(is_lstm ? fmt::format("all, next_h, next_c = LSTM({}, c)", operands)
                        : fmt::format("all, next_h = GRU<linear_before_reset = 1>({})\n"
                                      "next_c = Neg(c)",
                                      operands));
    std::string y = m.add(fmt::format("Squeeze(all, {})", m.integers({1})));
    y = m.add(fmt::format("Transpose<perm = [1, 0, 2]>({})", y));
    if (has_head) {
      y = m.add(fmt::format("MatMul({}, {})", y, m.weights({hidden, outputs})));
      if (has_bias) y = m.add(fmt::format("Add({}, {})", m.weights({outputs}), y));
    }
    if (has_skip) y = m.add(fmt::format("Add({}, {})", y, first_input(m)));
    m.add_lines(fmt::format("y = {}({})", activation, y));
    return m.text(fmt::format(
        "(float[1, T, {0}] x, float[1, 1, {1}] h, float[1, 1, {1}] c) => (y, next_h, next_c)",
        inputs, hidden));
  }

  static std::string first_input(ModelWriter& m) {
    return m.add(
        fmt::format("Slice(x, {}, {}, {})", m.integers({0}), m.integers({1}), m.integers({2})));
  }

  Feeds feeds(int steps) const {
    return {{"x", random_floats({1, steps, inputs}, 1)},
            {"h", random_floats({1, 1, hidden}, 2)},
            {"c", random_floats({1, 1, hidden}, 3)}};
  }
};

TEST(SmallLayers, MatchTheLayersThatTheyReplace) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    ModelWriter m(seed);
    const Amplifier amp{
        m.toss(),         m.pick(1, 3), m.pick(8, seed % 4 == 0 ? 64 : 24), m.pick(1, 5), m.toss(),
        m.pick(0, 3) > 0, m.toss(),     m.toss() ? "Tanh" : "Identity"};
    const auto model = parse_model(amp.text(m));
    const int steps = m.pick(0, 6);
    Options options;
    if (steps > 0 && m.toss()) options.dims["T"] = {steps, steps};
    int fused = 0;
    options.after_pass = [&](const std::string&, const Graph& graph) {
      fused = count_nodes(graph, OpKind::SmallRecurrent);
    };
    EXPECT_TRUE(all_match(run(model, amp.feeds(steps), options),
                          run(model, amp.feeds(steps), {.optimize = false})))
        << "seed " << seed;
    EXPECT_EQ(fused, 1) << "seed " << seed;
  }
}

TEST(SmallLayers, AnAmplifierIsOneCallThatStoresNoSequence) {
  ModelWriter m;
  Options options;
  options.dims["T"] = {1, 512};
  const Program program =
      compile(*parse_model(Amplifier{.hidden = 40}.text(m)), {KernelSet::portable(), options});
  EXPECT_EQ(program.steps.size(), 1);
  EXPECT_LT(program.arena_size, 4096);
}

TEST(SmallLayers, GatesSaturateAsInALargeLayer) {
  for (const bool is_lstm : {true, false}) {
    ModelWriter m;
    const Amplifier amp{.is_lstm = is_lstm, .hidden = 10, .has_skip = false};
    const auto model = parse_model(amp.text(m));
    Feeds feeds = amp.feeds(6);
    feeds["x"] = floats({1, 6, 1}, {30, -1e4, 1e30, -1e30, 1e-30, 0});
    EXPECT_TRUE(all_match(run(model, feeds), run(model, feeds, {.optimize = false})));
    feeds["x"] = floats({1, 1, 1}, {NAN});
    EXPECT_TRUE(std::isnan(run(model, feeds)[0].tensor().as<float>()[0]));
  }
}

}  // namespace
}  // namespace nnc::test
