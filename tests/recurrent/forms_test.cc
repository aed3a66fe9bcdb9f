// The four forms of a recurrent operator agree, and cells that are spelled out are recognized.
#include <array>
#include <cmath>

#include "importers/load.h"
#include "tests/recurrent/support.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using enum RecurrentForm;

struct Case {
  std::string text;
  Feeds feeds;
};

Case random_recurrent(unsigned seed) {
  ModelWriter model(seed);
  const int kind = seed % 3;
  const int gates = std::array{1, 3, 4}[kind];
  const int steps = model.pick(0, 5), batch = model.pick(1, 5);
  const int features = model.pick(1, 6), hidden = model.pick(1, 19);
  const int direction = model.pick(0, 2);
  const int directions = direction == 2 ? 2 : 1;

  std::string attributes =
      fmt::format("hidden_size = {}, direction = \"{}\"", hidden,
                  std::array{"forward", "reverse", "bidirectional"}[direction]);
  if (model.toss()) attributes += ", clip = 0.7";
  if (kind == 1 && model.toss()) attributes += ", linear_before_reset = 1";
  if (kind == 2 && model.toss()) attributes += ", input_forget = 1";
  if (model.toss()) {
    constexpr std::array kNames{"HardSigmoid", "ScaledTanh", "Softsign", "Tanh", "Sigmoid"};
    attributes += ", activation_alpha = [0.3, 0.9], activation_beta = [0.4], activations = [";
    for (int i = 0; i < (kind + 1) * directions; ++i) {
      attributes += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", kNames[model.pick(0, 4)]);
    }
    attributes += "]";
  }

  const auto maybe = [&](const Extents& extents) {
    return model.toss() ? model.weights(extents) : "\"\"";
  };
  std::string inputs = "x, " + model.weights({directions, gates * hidden, features});
  inputs += ", " + model.weights({directions, gates * hidden, hidden});
  inputs += ", " + maybe({directions, 2 * gates * hidden});
  inputs += model.toss() ? ", lengths" : ", \"\"";
  inputs += ", " + maybe({directions, batch, hidden});
  if (kind == 2) {
    inputs += ", " + maybe({directions, batch, hidden});
    inputs += ", " + maybe({directions, 3 * hidden});
  }
  model.add_lines(fmt::format("y, h{} = {}<{}>({})", kind == 2 ? ", c" : "",
                              std::array{"RNN", "GRU", "LSTM"}[kind], attributes, inputs));
  Extents lengths(batch);
  for (std::int64_t& length : lengths) length = model.pick(0, steps);
  return {model.text(fmt::format("(float[T, B, I] x, int32[B] lengths) => (float[] y, float[] h{})",
                                 kind == 2 ? ", float[] c" : "")),
          {{"x", random_floats({steps, batch, features}, seed)},
           {"lengths", Tensor::from_integers(DType::int32, {batch}, lengths)}}};
}

TEST(Forms, AgreeOnRandomOperators) {
  for (unsigned seed = 0; seed < 90; ++seed) {
    const auto [text, feeds] = random_recurrent(seed);
    const auto model = parse_model(text);
    const auto expected = run(model, feeds, {.optimize = false});
    for (const RecurrentForm form : {fused, loop, unrolled, primitive}) {
      EXPECT_TRUE(
          all_match(run(model, feeds, {.optimize = seed % 4 != 0, .recurrent = form}), expected))
          << "seed " << seed << ", form " << static_cast<int>(form);
    }
  }
}

std::string gru_over(const std::string& steps, const std::string& lengths = "") {
  ModelWriter model;
  const std::string w = model.weights({1, 6, 2}), r = model.weights({1, 6, 2});
  if (!lengths.empty()) model.add_lines("n = Constant<value = int32[2] {" + lengths + "}>()");
  model.add_lines(fmt::format("y = GRU<hidden_size = 2>(x, {}, {}{})", w, r,
                              lengths.empty() ? "" : ", \"\", n"));
  return model.text("(float[" + steps + ", 2, 2] x) => (float[] y)");
}

TEST(Forms, ShowInTheGraph) {
  const auto count = [](const std::string& steps, RecurrentForm form, OpKind kind) {
    return count_nodes(optimized(gru_over(steps), {.recurrent = form}), kind);
  };
  EXPECT_EQ(count("3", fused, OpKind::Recurrent), 1);
  EXPECT_EQ(count("1", fused, OpKind::Cell), 1);
  EXPECT_EQ(count("3", loop, OpKind::Loop), 1);
  EXPECT_EQ(count("3", loop, OpKind::Cell), 1);
  EXPECT_EQ(count("3", unrolled, OpKind::Cell), 3);
  EXPECT_EQ(count("T", unrolled, OpKind::Loop), 1);
  EXPECT_EQ(count("3", primitive, OpKind::Cell), 0);
}

TEST(Forms, MaskOnlyRowsThatMayBeShort) {
  EXPECT_EQ(count_nodes(optimized(gru_over("3", "3, 3"), {.recurrent = loop}), OpKind::Select), 0);
  EXPECT_GT(count_nodes(optimized(gru_over("3", "3, 2"), {.recurrent = loop}), OpKind::Select), 0);
}

TEST(Forms, RefuseALengthPastTheEnd) {
  for (const RecurrentForm form : {fused, loop, unrolled, primitive}) {
    const Feeds feeds{{"x", random_floats({3, 2, 2})}};
    EXPECT_MENTIONS(error_of([&] { run(gru_over("3", "3, 4"), feeds, {.recurrent = form}); }),
                    "a sequence length");
  }
}

TEST(Forms, TakeABoundedLength) {
  const Feeds feeds{{"x", random_floats({5, 2, 2})}};
  EXPECT_TRUE(all_match(run(gru_over("T"), feeds, {.recurrent = loop, .dims = {{"T", {1, 9}}}}),
                        run(gru_over("T"), feeds)));
}

TEST(Forms, KeepFloat64Precision) {
  const char* text = R"(g (double[2, 1, 1] x) => (double[] h) {
    w = Constant<value = double[1, 1, 1] {0.3}>()
    y, h = RNN<hidden_size = 1>(x, w, w)
  })";
  const std::vector<double> x{0.1, 0.7};
  const auto h = run(text, {{"x", Tensor::from_doubles(DType::float64, {2, 1, 1}, x)}})[0];
  EXPECT_NEAR(h.tensor().to_doubles()[0], std::tanh(0.3 * x[1] + 0.3 * std::tanh(0.3 * x[0])),
              1e-14);
}

// ---- And back ----

constexpr int kFeatures = 3;
constexpr int kHidden = 4;

// Sums for `count` gates, from one of several spellings of x * W + h * R + b.
std::vector<std::string> gate_sums(ModelWriter& m, int count, const std::string& h) {
  const auto sum = [&](int width) {
    const std::string bias = m.weights({width});
    if (m.toss()) {
      const std::string both = m.add("Concat<axis = 1>(x, " + h + ")");
      return m.add(fmt::format("Gemm<transB = 1>({}, {}, {})", both,
                               m.weights({width, kFeatures + kHidden}), bias));
    }
    const std::string from_x = m.add("MatMul(x, " + m.weights({kFeatures, width}) + ")");
    const std::string from_h = m.add(fmt::format("MatMul({}, {})", h, m.weights({kHidden, width})));
    return m.add(fmt::format("Add({}, {})", m.add("Add(" + bias + ", " + from_h + ")"), from_x));
  };
  const std::string joint = m.toss() ? sum(count * kHidden) : "";
  std::vector<std::string> gates;
  for (int i = 0; i < count; ++i) {
    const std::string gate =
        joint.empty() ? sum(kHidden)
                      : m.add(fmt::format("Slice({}, {}, {}, {})", joint, m.integers({i * kHidden}),
                                          m.integers({(i + 1) * kHidden}), m.integers({1})));
    gates.insert(gates.begin() + m.pick(0, i), gate);
  }
  return gates;
}

std::string spelled_lstm(unsigned seed) {
  ModelWriter m(seed);
  const auto gates = gate_sums(m, 4, "h");
  m.add_lines(fmt::format(R"(
    one = Constant<value_float = 1.0>()
    biased = Add({}, one)
    f = Sigmoid(biased)
    i = Sigmoid({})
    g = Tanh({})
    kept = Mul(c, f)
    added = Mul(i, g)
    other = Add(added, kept)
    o = Sigmoid({})
    squashed = Tanh(other)
    y = Mul(squashed, o))",
                          gates[0], gates[1], gates[2], gates[3]));
  return m.text("(float[2, 3] x, float[2, 4] h, float[2, 4] c) => (float[] y, float[] other)");
}

std::string spelled_gru(unsigned seed) {
  ModelWriter m(seed);
  const auto gates = gate_sums(m, 2, "h");
  m.add_lines(fmt::format("z = Sigmoid({})\n r = Sigmoid({})", gates[0], gates[1]));
  if (m.toss()) {
    m.add_lines("n = Tanh(" + gate_sums(m, 1, m.add("Mul(r, h)"))[0] + ")");
  } else {
    const std::string from_h =
        m.add(fmt::format("Gemm(h, {}, {})", m.weights({kHidden, kHidden}), m.weights({kHidden})));
    const std::string from_x = m.add(
        fmt::format("Gemm(x, {}, {})", m.weights({kFeatures, kHidden}), m.weights({kHidden})));
    m.add_lines(
        fmt::format("reset = Mul({}, r)\n sum = Add({}, reset)\n n = Tanh(sum)", from_h, from_x));
  }
  constexpr std::array kUpdates{
      "rest = Sub(one, z)\n a = Mul(rest, n)\n b = Mul(z, h)\n y = Add(a, b)",
      "rest = Sub(one, z)\n a = Mul(h, rest)\n b = Mul(z, n)\n y = Add(b, a)",
      "a = Sub(h, n)\n b = Mul(a, z)\n y = Add(n, b)",
      "a = Sub(h, n)\n b = Mul(z, a)\n y = Sub(h, b)"};
  m.add_lines(std::string("one = Constant<value_float = 1.0>()\n") + kUpdates[seed % 4]);
  return m.text("(float[2, 3] x, float[2, 4] h, float[2, 4] c) => (float[] y)");
}

const Feeds kCellFeeds{{"x", random_floats({2, kFeatures}, 1)},
                       {"h", random_floats({2, kHidden}, 2)},
                       {"c", random_floats({2, kHidden}, 3)}};

TEST(Recognition, FusesEverySpelling) {
  for (unsigned seed = 0; seed < 32; ++seed) {
    for (const std::string& text : {spelled_lstm(seed), spelled_gru(seed)}) {
      const Graph graph = optimized(text);
      EXPECT_EQ(count_nodes(graph, OpKind::Cell), 1) << text;
      EXPECT_EQ(count_nodes(graph, OpKind::FullyConnected), 0) << text;
      EXPECT_TRUE(all_match(run(text, kCellFeeds), run(text, kCellFeeds, {.optimize = false})))
          << text;
    }
  }
}

TEST(Recognition, FusesGatesThatShareAnActivation) {
  ModelWriter m;
  m.add_lines("both = Concat<axis = 1>(x, h)");
  m.add_lines("sums = Gemm(both, " + m.weights({kFeatures + kHidden, 2 * kHidden}) + ")");
  m.add_lines("gates = Sigmoid(sums)");
  m.add_lines("r, z = Split<axis = 1>(gates, " + m.integers({kHidden, kHidden}) + ")");
  m.add_lines("n = Tanh(" + gate_sums(m, 1, m.add("Mul(r, h)"))[0] + ")");
  m.add_lines("a = Sub(h, n)\n b = Mul(a, z)\n y = Add(n, b)");
  const std::string text = m.text("(float[2, 3] x, float[2, 4] h, float[2, 4] c) => (float[] y)");
  EXPECT_EQ(count_nodes(optimized(text), OpKind::Cell), 1);
  EXPECT_TRUE(all_match(run(text, kCellFeeds), run(text, kCellFeeds, {.optimize = false})));
}

TEST(Recognition, LeavesAnInputThatIsBroadcastOverTheBatch) {
  const char* text = R"(g (float[1, 2] x, float[3, 2] h) => (float[] y) {
    w = Constant<value = float[2, 2] {1, 2, -1, 0.5}>()
    from_x = Gemm(x, w)
    sum = Gemm(h, w, from_x)
    gate = Sigmoid(sum)
    g = Tanh(sum)
    kept = Mul(gate, h)
    added = Mul(gate, g)
    c = Add(kept, added)
    squashed = Tanh(c)
    y = Mul(gate, squashed)
  })";
  const Feeds feeds{{"x", random_floats({1, 2})}, {"h", random_floats({3, 2})}};
  EXPECT_TRUE(all_match(run(text, feeds), run(text, feeds, {.optimize = false})));
}

TEST(Recognition, LeavesANearMiss) {
  std::string text = spelled_gru(2);
  text.replace(text.find("y = Add(n, b)"), 13, "y = Add(c, b)");
  EXPECT_EQ(count_nodes(optimized(text), OpKind::Cell), 0);
}

TEST(Recognition, FindsTheCellsOfExportedModels) {
  if (!shared_dir()) GTEST_SKIP() << "no sample models";
  for (const char* name : {"dtln_2", "silero_vad_op18"}) {
    const Model model = load_model(*shared_dir() + "/models/" + name + "/model.onnx");
    Options options;
    if (model.inputs.size() == 3) options.shapes = {{"input", {1, 576}}, {"state", {2, 1, 128}}};
    EXPECT_EQ(count_nodes(optimize(specialize(model, options), {}), OpKind::Cell), 2) << name;
  }
}

TEST(Forms, AConstantBiasMayMeetWeightsOfASymbolicSize) {
  const std::string text = R"(g (float[2,1,1] x, float[1,2,H] r) => (y)
      <float[1,2,1] w = {1, 2}, float[1,4] b = {1, 2, 3, 4}> {
    y = RNN<hidden_size = 2>(x, w, r, b)
  })";
  const Feeds feeds{{"x", random_floats({2, 1, 1})}, {"r", random_floats({1, 2, 2})}};
  const Data expected = run(text, feeds)[0];
  for (const RecurrentForm form : {fused, loop}) {
    EXPECT_TRUE(
        matches(run(text, feeds, {.recurrent = form, .dims = {{"H", {1, 5}}}})[0], expected));
  }
}

}  // namespace
}  // namespace nnc::test
