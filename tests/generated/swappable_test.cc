// --swappable: models that differ only in their weights share their source.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <regex>

#include "core/lowering/emitter.h"
#include "importers/load.h"
#include "io/files.h"
#include "soft_backend/soft_backend.h"
#include "tests/generated/workshop.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

GeneratedCode swappable_code(const Model& model, Options options = {}) {
  options.swappable = true;
  return generate_code(compile(model, {KernelSet::portable(), options}), {.with_c = true});
}

// The first line in which their sources differ, if there is one.
std::string difference(const GeneratedCode& a, const GeneratedCode& b) {
  // NAME.h comes first, and its fingerprint would hide the cause.
  for (std::size_t i = std::min(a.sources.size(), b.sources.size()); i-- > 0;) {
    const std::string &ours = a.sources[i].contents, &theirs = b.sources[i].contents;
    if (ours == theirs) continue;
    const std::size_t at = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
    const std::size_t line = ours.rfind('\n', at) + 1;
    return a.sources[i].path + ": " + ours.substr(line, ours.find('\n', at) - line);
  }
  return a.sources.size() == b.sources.size() ? "" : "the number of files";
}

// Gives each `{?N}` in a model's text N values.
std::string with_weights(std::string text, const std::function<double()>& next) {
  const std::regex hole(R"(\{\?(\d+)\})");
  for (std::smatch found; std::regex_search(text, found, hole);) {
    std::vector<double> values(std::stoi(found[1]));
    std::ranges::generate(values, next);
    const auto spell = [](double value) { return fmt::format("{:.9f}", value); };
    text.replace(found.position(), found.length(), "{" + join(values, ",", spell) + "}");
  }
  return text;
}

std::function<double()> random_weights(unsigned seed) {
  return [random = std::mt19937(seed)]() mutable { return (random() % 1000 + 1) / 1000.0; };
}

// Each has weights that an optimization would like to look at.
constexpr const char* kArchitectures[] = {
    R"(g (float[1, 3] x) => (y) <float[3, 3] a = {?9}, float[3, 3] b = {?9}, float[3] bias = {?3},
        float[3] factors = {?3}, float[3] shift = {?3}, float[1] one = {?1}, float gain = {?1}> {
      p = Gemm(x, a, bias)  q = Mul(p, factors)  r = Add(q, shift)  s = MatMul(r, b)
      t = Add(s, one)  u = Mul(t, gain)  v = Gemm(x, b, shift)  w = PRelu(v, one)  y = Sub(u, w)
    })",
    R"(g (float[1, 2, 5] x) => (y) <float[2, 2, 3] w = {?12}, float[2] b = {?2}, float[2] s = {?2},
        float[2] t = {?2}, float[2] mean = {?2}, float[2] variance = {?2}> {
      c = Conv<pads = [1, 1]>(x, w, b)  n = BatchNormalization(c, s, t, mean, variance)
      y = Relu(n)
    })",
    R"(g (float[3, 1, 1] x) => (y) <float[1, 8, 1] w = {?8}, float[1, 8, 2] r = {?16},
        float[1, 16] b = {?16}, float[1, 1, 2] h = {?2}, float[1, 1, 2] c = {?2},
        float[2, 1] head = {?2}, float[1] bias = {?1}, float[1] two = {2}> {
      all = LSTM(x, w, r, b, , h, c)  p = MatMul(all, head)  q = Add(p, bias)  y = Pow(q, two)
    })",
    R"(g (float[1, 2] x) => (y) <float[2, 2] a = {?4}, float[2, 2] b = {?4}, float[2] s = {?2},
        float[2] t = {?2}, float[1, 2] skip = {?2}> {
      p = MatMul(x, a)  q = MatMul(x, b)  r = Add(q, skip)  n = LayerNormalization(p, s, t)
      y = Add(n, r)
    })",
};

TEST(Swappable, NoValuesChangeTheSourceOrTheResults) {
  for (const char* architecture : kArchitectures) {
    const GeneratedCode usual =
        swappable_code(*parse_model(with_weights(architecture, random_weights(0))));
    std::vector<std::function<double()>> others = {random_weights(1)};
    for (const double value : {0.0, 1.0, 0.5, 3.0, 1e-8})
      others.emplace_back([=] { return value; });
    for (const auto& weights : others) {
      const std::string text = with_weights(architecture, weights);
      const auto model = parse_model(text);
      EXPECT_EQ(difference(usual, swappable_code(*model)), "") << text;
      const Feeds feeds{{"x", random_floats(to_extents(model->inputs[0].shape.value()))}};
      EXPECT_TRUE(matches(run(model, feeds, {.swappable = true})[0],
                          run(model, feeds, {.optimize = false})[0], 1e-4))
          << text;
    }
  }
}

TEST(Swappable, AnExportersNamesAndItsSharingOfEqualWeightsDoNotCount) {
  const auto apart = parse_model(R"(g (float[2] x) => (y, z)
      <float[2] a = {1, 2}, float[2] b = {3, 4}, int64[2] twice = {2, 2}> {
    p = Mul(x, a)  y = Add(p, b)  wide = Expand(p, twice)  z = Identity(wide)
  })");
  const auto shared =
      parse_model(R"(g (float[2] x) => (y, z) <float[2] w = {1, 1}, int64[2] twice = {2, 2}> {
    copy = Identity(w)  product = Mul(x, w)  y = Add(product, copy)
    both = Expand(product, twice)  z = Identity(both)
  })");
  EXPECT_EQ(difference(swappable_code(*apart), swappable_code(*shared)), "");
}

TEST(Swappable, ScalesAndZeroPointsAreWeights) {
  const auto code = [](const char* values) {
    return swappable_code(*parse_model(fmt::format(R"(g (uint8[1, 2] x) => (y) <{}> {{
      y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)
    }})",
                                                   values)));
  };
  EXPECT_EQ(
      difference(code("uint8[2, 1] w = {1, 2}, float xs = {1}, uint8 xz = {0}, float ws = {1},"
                      "uint8 wz = {128}, float ys = {1}, uint8 yz = {0}"),
                 code("uint8[2, 1] w = {9, 9}, float xs = {0.1}, uint8 xz = {7},"
                      "float ws = {0.2}, uint8 wz = {3}, float ys = {0.3}, uint8 yz = {5}")),
      "");
}

TEST(Swappable, WeightsThatAShortcutWouldSpoilAreRefused) {
  const auto model = parse_model(R"(g (float[1, 1, 1] x) => (y)
      <float[1, 1, 1] w = {1e30}, float[1] s = {1e30}, float[1] one = {1}> {
    c = Conv(x, w)  y = BatchNormalization(c, s, one, one, one)
  })");
  EXPECT_THAT(error_of([&] { swappable_code(*model); }), HasSubstr("multiplies by more than 2^24"));
  EXPECT_EQ(error_of([&] { swappable_code(*model, {.optimize = false}); }), "no error");
}

// Zeros in some of the tensors that training chose, and the others' elements in another order.
void retrain(Model& model) {
  constexpr std::int64_t kFewestElements = 8;  // more than any Resize has scales
  std::mt19937 random;
  for (const auto& value : model.graph.values()) {
    if (!value->constant || value->constant->size() < kFewestElements) continue;
    const DType dtype = value->constant->dtype();
    if (!is_float(dtype) && element_size(dtype) > 1) continue;
    std::vector<double> elements = value->constant->to_doubles();
    std::ranges::shuffle(elements, random);
    if (random() % 3 == 0) std::ranges::fill(elements, 0);
    value->constant = Tensor::from_doubles(dtype, value->constant->extents(), elements);
  }
}

TEST(Swappable, RetrainedSamplesKeepTheirSource) {
  if (!shared_dir()) GTEST_SKIP() << "../shared is absent";
  for (const char* file : {"models/mnist/model.onnx", "tflite/keyword_svdf/model.tflite",
                           "tflite/seanet_conv_16x8/model.tflite", "openvino/mnist/model.xml"}) {
    Model model = load_model(join_path(*shared_dir(), file));
    const GeneratedCode before = swappable_code(model);
    retrain(model);
    const GeneratedCode after = swappable_code(model);
    EXPECT_EQ(difference(before, after), "") << file;
    EXPECT_NE(before.params.bytes(), after.params.bytes()) << file;
  }
}

TEST(Swappable, AModelTakesOtherWeightsBetweenTwoRunsAndKeepsItsState) {
  const Workshop workshop;
  const auto generate = [&](const char* name, const char* op, int gain) {
    workshop.generate_from_text(name,
                                fmt::format(R"(g (float[1] x, float[1] sum) => (y, next)
        <float[1] gain = {{{}}}> {{ y = Mul(x, gain)  next = {}(sum, y) }})",
                                            gain, op),
                                {"--swappable", "--state", "sum=next", "--with-c"});
  };
  generate("amp", "Add", 1);
  generate("loud", "Add", 10);
  generate("other", "Sub", 10);
  workshop.write_main({"amp", "amp_c"}, R"(
    amp::Params clean, loud, other;
    CHECK(clean.load((dir + "amp.params").c_str()) == amp::Status::ok);
    CHECK(loud.load((dir + "loud.params").c_str()) == amp::Status::ok);
    CHECK(other.load((dir + "other.params").c_str()) == amp::Status::wrong_model);

    amp::Model model(clean);
    float x = 2, y = 0;
    CHECK(model.run({&x}, {&y}) == amp::Status::ok && y == 2);
    model.set_params(loud);
    CHECK(model.run({&x}, {&y}) == amp::Status::ok && y == 20 && model.state().sum[0] == 22);
    model.set_params(other);
    CHECK(model.run({&x}, {&y}) == amp::Status::not_bound);

    alignas(64) static unsigned char bytes[amp::kParamsBytes];
    std::FILE* file = std::fopen((dir + "loud.params").c_str(), "rb");
    CHECK(std::fread(bytes, sizeof bytes, 1, file) == 1 && std::fclose(file) == 0);
    bytes[64] ^= 1;
    CHECK(other.bind(bytes, sizeof bytes) == amp::Status::damaged);

    bytes[64] ^= 1;
    amp_params none, bound;
    amp_params_init(&none);
    amp_params_init(&bound);
    CHECK(amp_params_bind(&bound, bytes, sizeof bytes) == amp_ok);
    amp_model in_c;
    amp_model_init(&in_c, &none);
    amp_set_params(&in_c, &bound);
    const amp_inputs in{&x};
    const amp_outputs out{&y, nullptr};
    x = 3;
    CHECK(amp_run(&in_c, &in, &out) == amp_ok && y == 30);)");
  must_run({workshop.build(Words{"g++"} + strict_flags(), {"main.cc", "amp.cc"})});
}

}  // namespace
}  // namespace nnc::test
