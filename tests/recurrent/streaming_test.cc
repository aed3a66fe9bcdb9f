// A streamed model gives what the model gives for the whole sequence, or is refused by node.
#include <algorithm>
#include <array>

#include "cpp_backend/cpp_backend.h"
#include "interpreter/streamer.h"
#include "tests/recurrent/support.h"

namespace nnc::test {
namespace {

constexpr int kChannels = 2;

// Layers over [batch, channels, time].
class Stack {
 public:
  explicit Stack(unsigned seed) : m_(seed), batch_(m_.pick(1, 2)) {
    std::string x = "x";
    for (int layers = m_.pick(2, 4); layers > 0; --layers) x = m_.toss() ? steady(x) : resizing(x);
    m_.add_lines("y = Identity(" + x + ")");
  }

  std::string text() const {
    return m_.text(
        fmt::format("(float[{}, {}, T] x) => (float[] y{})", batch_, kChannels, summaries_));
  }
  int batch() const { return batch_; }
  int stride() const { return stride_; }  // a chunk must be a multiple of it

 private:
  std::string conv(const std::string& x, int kernel, const std::string& attributes,
                   const char* op = "Conv") {
    const std::string w = m_.weights({kChannels, kChannels, kernel}), b = m_.weights({kChannels});
    return m_.add(fmt::format("{}<{}>({}, {}, {})", op, attributes, x, w, b));
  }

  // Keeps the length.
  std::string steady(const std::string& x) {
    const int kernel = m_.pick(1, 3), dilation = m_.pick(1, 3), reach = (kernel - 1) * dilation;
    const int ahead = m_.pick(0, reach);
    const std::string dilated = fmt::format("dilations = [{}]", dilation);
    switch (m_.pick(0, 6)) {
      case 0:
        return conv(x, kernel, fmt::format("{}, pads = [{}, {}]", dilated, reach - ahead, ahead));
      case 1: {
        const std::string pads = m_.integers({0, 0, reach - ahead, 0, 0, ahead});
        const std::string value =
            m_.add(fmt::format("Constant<value_float = {}.0>()", m_.pick(0, 1)));
        const char* mode = std::array{"constant", "constant", "edge", "reflect"}[m_.pick(0, 3)];
        return conv(m_.add(fmt::format("Pad<mode = \"{}\">({}, {}, {})", mode, x, pads, value)),
                    kernel, dilated);
      }
      case 2: {
        const std::string branch = m_.add("Tanh(" + steady(x) + ")");
        return m_.add(fmt::format("Add({}, {})", x, branch));
      }
      case 3: {
        const std::string padded = conv(x, 3, "pads = [2, 2]");
        return m_.add(fmt::format("Slice({}, {}, {}, {})", padded, m_.integers({0}),
                                  m_.integers({-2}), m_.integers({2})));
      }
      case 4: return dense(x);
      default: return recurrent(x);
    }
  }

  std::string dense(const std::string& x) {
    const std::string last = m_.add("Transpose<perm = [0, 2, 1]>(" + x + ")");
    const std::string rows =
        m_.add(fmt::format("Reshape({}, {})", last, m_.integers({-1, kChannels})));
    const std::string mixed =
        m_.add(fmt::format("MatMul({}, {})", rows, m_.weights({kChannels, kChannels})));
    const std::string back =
        m_.add(fmt::format("Reshape({}, {})", mixed, m_.integers({batch_, -1, kChannels})));
    return m_.add("Transpose<perm = [0, 2, 1]>(" + back + ")");
  }

  std::string recurrent(const std::string& x) {
    const bool is_lstm = m_.toss();
    const int rows = (is_lstm ? 4 : 3) * kChannels;
    std::string inputs = m_.add("Transpose<perm = [2, 0, 1]>(" + x + ")");
    for (const Extents& extents :
         {Extents{1, rows, kChannels}, {1, rows, kChannels}, {1, 2 * rows}}) {
      inputs += ", " + m_.weights(extents);
    }
    if (m_.toss()) inputs += ", \"\", " + m_.weights({1, batch_, kChannels});
    const std::string y = x + fmt::format("_y{}", cells_++);
    m_.add_lines(fmt::format("{0}, {0}_h = {1}<hidden_size = {2}>({3})", y,
                             is_lstm ? "LSTM" : "GRU", kChannels, inputs));
    if (m_.toss()) summaries_ += ", float[] " + y + "_h";
    return m_.add("Transpose<perm = [1, 2, 0]>(" +
                  m_.add(fmt::format("Squeeze({}, {})", y, m_.integers({1}))) + ")");
  }

  std::string resizing(const std::string& x) {
    const int kernel = m_.pick(2, 4), stride = stride_ < 4 ? m_.pick(1, 2) : 1;
    const int before = m_.pick(0, kernel - 1), after = m_.pick(0, kernel - 1);
    const std::string window = fmt::format("kernel_shape = [{}], strides = [{}], pads = [{}, {}]",
                                           kernel, stride, before, after);
    const int kind = m_.pick(0, 4);
    if (kind == 0) return conv(x, kernel, window, "ConvTranspose");
    stride_ *= stride;
    if (kind == 1) return conv(x, kernel, window);
    if (kind == 2) {
      return m_.add(fmt::format("Slice({}, {}, {}, {}, {})", x, m_.integers({before}),
                                m_.integers({-1 - after}), m_.integers({2}),
                                m_.integers({stride})));
    }
    const std::string pool =
        kind == 3 ? "MaxPool<" : fmt::format("AveragePool<count_include_pad = {}, ", m_.pick(0, 1));
    return m_.add(fmt::format("{}ceil_mode = {}, {}>({})", pool, m_.pick(0, 1), window, x));
  }

  ModelWriter m_;
  int batch_;
  int stride_ = 1;
  int cells_ = 0;
  std::string summaries_;
};

// `count` steps of x's last axis from `first` on. Past the end they are poison.
Tensor chunk_of(const Tensor& x, std::int64_t first, std::int64_t count) {
  Extents extents = x.extents();
  const std::int64_t length = std::exchange(extents.back(), count);
  Tensor chunk(DType::float32, extents);
  for (std::int64_t i = 0; i < chunk.size(); ++i) {
    const std::int64_t step = first + i % count;
    chunk.as<float>()[i] = step < length ? x.as<float>()[i / count * length + step] : 1000;
  }
  return chunk;
}

Tensor joined(const std::vector<Tensor>& pieces, int axis) {
  Extents extents = pieces[0].extents();
  extents[axis] = 0;
  for (const Tensor& piece : pieces) extents[axis] += piece.extents()[axis];
  const std::int64_t rows = product(std::span(extents).first(axis));
  std::vector<double> values;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Tensor& piece : pieces) {
      const auto part = piece.as<float>().subspan(row * piece.size() / rows, piece.size() / rows);
      values.insert(values.end(), part.begin(), part.end());
    }
  }
  return floats(extents, values);
}

std::shared_ptr<const Session> streaming(
    const std::string& text, std::int64_t steps,
    const std::shared_ptr<const Backend>& backend = interpreter_backend()) {
  return std::make_shared<Session>(parse_model(text), Options{.stream = {{"T", steps}}}, backend);
}

std::vector<Data> streamed(const std::shared_ptr<const Session>& session, const Tensor& x) {
  const std::int64_t steps = session->options().stream->steps, length = x.extents().back();
  Streamer streamer(session);
  std::vector<std::vector<Tensor>> outputs(session->model().outputs.size());
  const auto collect = [&](const Streamer::Pieces& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      for (const Tensor& piece : pieces[i].tensors) outputs[i].push_back(piece);
    }
  };
  for (std::int64_t first = 0; first < length; first += steps) {
    collect(streamer.push({{"x", chunk_of(x, first, steps)}}, std::min(steps, length - first)));
  }
  while (const auto pieces = streamer.flush()) collect(*pieces);

  std::vector<Data> whole;
  for (const auto& track : streamer.plan().outputs) {
    const std::vector<Tensor>& pieces = outputs[whole.size()];
    whole.push_back(track ? joined(pieces, track->axis) : pieces.at(0));
  }
  return whole;
}

void expect_whole_results(const std::shared_ptr<const Session>& session, const std::string& text,
                          Extents extents) {
  const auto model = parse_model(text);
  for (const int length : {60, 61, 67}) {
    extents.back() = length;
    const Tensor x = random_floats(extents, length);
    EXPECT_TRUE(all_match(streamed(session, x), run(model, {{"x", x}})))
        << length << " steps by " << session->options().stream->steps << " of " << text;
  }
}

TEST(Streaming, RandomStacksGiveTheWholeResult) {
  for (unsigned seed = 0; seed < 80; ++seed) {
    const Stack stack(seed);
    for (const int multiple : {1, 2 + static_cast<int>(seed % 4)}) {
      expect_whole_results(streaming(stack.text(), stack.stride() * multiple), stack.text(),
                           {stack.batch(), kChannels, 0});
    }
  }
}

TEST(Streaming, RandomStacksGiveTheWholeResultInGeneratedCode) {
  const auto backend = std::make_shared<CppBackend>();
  std::vector<std::pair<Stack, std::shared_ptr<const Session>>> cases;
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Stack stack(seed);
    const std::int64_t steps = stack.stride() * (1 + seed % 3);
    cases.emplace_back(stack, streaming(stack.text(), steps, backend));
    const Feeds feeds{{"x", random_floats({stack.batch(), kChannels, steps})}};
    backend->expect(*cases.back().second->specialize_for(feeds));
  }
  for (const auto& [stack, session] : cases) {
    expect_whole_results(session, stack.text(), {stack.batch(), kChannels, 0});
  }
}

TEST(Streaming, PadsIntegerConvolutionsWithTheirZeroPoint) {
  const std::string text = R"(g (float[1, 2, T] x) => (float[] y) <
      float s = {0.01}, int8 z = {9}, float ws = {0.1}, int8 wz = {0},
      int8[2, 2, 3] w = {1, -2, 3, 4, 2, -1, 0, 3, -4, 2, 1, 1}, int8[2, 1, 2] d = {5, -3, 2, 7}> {
    q = QuantizeLinear(x, s, z)
    full = QLinearConv<pads = [1, 1]>(q, s, z, w, ws, wz, s, z)
    sums = ConvInteger<pads = [2, 1], dilations = [3], group = 2>(full, d, z)
    y = Cast<to = 1>(sums)
  })";
  for (const int steps : {1, 4}) expect_whole_results(streaming(text, steps), text, {1, 2, 0});
}

std::string model_of(const std::string& nodes) {
  return "g (float[1, 1, T] x) => (float[] y) {\n w = Constant<value = float[1, 1, 3] {1, 2, "
         "3}>()\n" +
         nodes + "\n}";
}

TEST(Streaming, FollowsOtherUsesOfTime) {
  for (const char* nodes : {
           "two = Constant<value_int = 2>()\n c = Conv<pads = [1, 1]>(x, w)\n y = CumSum(c, two)",
           "at = Constant<value_int = -1>()\n c = Conv<pads = [1, 1]>(x, w)\n y = Gather<axis = "
           "2>(c, at)",
           "z = Constant<value = float[1, 1, 2] {0, 0}>()\n p = Concat<axis = 2>(z, x)\n y = "
           "Conv(p, w)",
           "s = Shape(x)\n ones = ConstantOfShape<value = float[1] {1}>(s)\n"
           "c = Conv<pads = [0, 2]>(x, w)\n y = Concat<axis = 1>(c, ones)",
           "to = Constant<value_ints = [1, -1, 1]>()\n flat = Constant<value_ints = [1, 1, -1]>()\n"
           "column = Reshape(x, to)\n wide = Mul(column, w)\n long = Reshape(wide, flat)\n y = "
           "Conv(long, w)",
       }) {
    expect_whole_results(streaming(model_of(nodes), 4), model_of(nodes), {1, 1, 0});
  }
}

// x[..., :T / divisor * factor]
std::string cropped(int divisor, int factor) {
  return fmt::format(R"(
    n = Shape<start = 2>(x)
    d = Constant<value_ints = [{}]>()
    f = Constant<value_ints = [{}]>()
    start = Constant<value_ints = [0]>()
    axis = Constant<value_ints = [2]>()
    whole = Div(n, d)
    end = Mul(whole, f)
    [culprit] y = Slice(x, start, end, axis))",
                     divisor, factor);
}

TEST(Streaming, WaitsForStepsThatTheEndMayCrop) {
  const std::string text = model_of(cropped(8, 8));
  for (const int steps : {1, 3, 4, 8})
    expect_whole_results(streaming(text, steps), text, {1, 1, 0});
}

TEST(Streaming, FollowsIntegerArithmetic) {
  for (const char* nodes : {
           // Every real divisor is 1, but the history that delays it starts as 0.
           "c = Conv<pads = [1, 1]>(x, w)\n n = Cast<to = 7>(c)\n b = Cast<to = 9>(x)\n"
           "d = Cast<to = 7>(b)\n q = Div(n, d)\n y = Cast<to = 1>(q)",
           "s = Constant<value_float = 0.05>()\n q = QuantizeLinear(x, s)\n"
           "d = DequantizeLinear(q, s)\n y = Conv<pads = [1, 1]>(d, w)",
       }) {
    expect_whole_results(streaming(model_of(nodes), 4), model_of(nodes), {1, 1, 0});
  }
}

TEST(Streaming, TakesSequencesShorterThanItsDelay) {
  const std::string text = model_of("y = Conv<pads = [3, 3], dilations = [3]>(x, w)");
  for (const int length : {1, 2, 3}) {
    const Tensor x = random_floats({1, 1, length});
    EXPECT_TRUE(all_match(streamed(streaming(text, 2), x), run(text, {{"x", x}})));
  }
  EXPECT_MENTIONS(error_of([] {
                    streamed(streaming(model_of("y = Conv(x, w)"), 4), random_floats({1, 1, 2}));
                  }),
                  "a sequence of 2 steps does not fit");
}

Streaming plan_of(const std::string& nodes, std::int64_t steps = 4) {
  return *optimized(model_of(nodes), {.stream = {{"T", steps}}}).signature.streaming;
}

TEST(Streaming, DelaysOnlyForWhatLiesAhead) {
  EXPECT_EQ(plan_of("y = Conv<pads = [2, 0]>(x, w)").delay, 0);
  EXPECT_EQ(
      plan_of("n = Constant<value_ints = [0, 0, 2, 0, 0, 0]>()\n p = Pad(x, n)\n y = Conv(p, w)")
          .delay,
      0);
  EXPECT_EQ(plan_of("c = Conv<pads = [1, 1]>(x, w)\n y = Add(c, x)").delay, 1);
  // The length, and two steps of history.
  EXPECT_EQ(plan_of("y = Conv<pads = [2, 0]>(x, w)").state_bytes, 8 + 2 * 4);
}

TEST(Streaming, RefusesByNode) {
  for (const char* nodes : {
           "[culprit] y = Softmax<axis = 2>(x)",
           "[culprit] y = GlobalAveragePool(x)",
           "t = Transpose<perm = [0, 2, 1]>(x)\n [culprit] y = MatMul(t, x)",
           "s = Shape<start = 2>(x)\n [culprit] n = Cast<to = 1>(s)\n y = Div(x, n)",
           R"(t = Transpose<perm = [2, 0, 1]>(x)
              r = Constant<value = float[1, 1, 1] {1}>()
              [culprit] y = RNN<hidden_size = 1, direction = "reverse">(t, r, r))",
       }) {
    EXPECT_MENTIONS(error_of([&] { plan_of(nodes); }), "'culprit': cannot stream");
  }
  EXPECT_MENTIONS(error_of([] { plan_of("y = Conv<strides = [3]>(x, w)"); }), "try --stream T=12");
  EXPECT_MENTIONS(error_of([] { plan_of("y = Conv<strides = [441]>(x, w)", 1); }), "T=441");
  EXPECT_MENTIONS(error_of([] { plan_of(cropped(2, 1)); }), "'culprit': cannot stream");
}

}  // namespace
}  // namespace nnc::test
