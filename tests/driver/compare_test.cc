// nnc compare: its figures, the layers that it blames, and its chart.
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/driver/command_line.h"

namespace nnc::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr int kWidth = 64;
constexpr int kFrames = 20;

std::string matrix(const std::string& name, unsigned seed, double scale) {
  const auto text = [&](double value) { return fmt::format("{:.6f}", value * scale); };
  return fmt::format("float[{0}, {0}] {1} = {{{2}}}", kWidth, name,
                     join(random_floats({kWidth, kWidth}, seed).to_doubles(), ", ", text));
}

class Compare : public CommandLine {
 protected:
  // Three layers side by side, of very different loudness, and a running total as state.
  void SetUp() override {
    CommandLine::SetUp();
    write_model(fmt::format(R"(g (float[1, 64] x, float[1, 64] before)
        => (float[1, 64] y, float[1, 64] after) <{}, {}, {}> {{
      [faint] a = MatMul(x, u)
      [loud] b = MatMul(x, v)
      [middling] c = MatMul(x, w)
      y = Sum(a, b, c, before)
      after = Identity(y)
    }})",
                            matrix("u", 1, 0.01), matrix("v", 2, 1), matrix("w", 3, 0.1)));
    write_file("x.npy", to_npy(random_floats({kFrames, 1, kWidth}, 4)));
  }

  static Words call(const std::string& command, const Words& flags) {
    Words words = {command, "m.onnx", "-i", "x=x.npy", "--state", "before=after"};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }
  Json report(Words flags) {
    flags.emplace_back("--json");
    return Json::parse(output_of(call("compare", flags)));
  }
  static Words layers_in(const Json& report) {
    Words names;
    for (const Json& layer : report["layers"]) names.emplace_back(layer["name"]);
    return names;
  }
};

TEST_F(Compare, GivesTheFiguresOfTwoStreams) {
  output_of(call("stream", {"-o", "wide"}));
  output_of(call("stream", {"-o", "narrow", "--weights", "int8"}));
  const std::vector<double> wide = load("wide/y.npy").to_doubles();
  const std::vector<double> narrow = load("narrow/y.npy").to_doubles();
  double signal = 0, noise = 0, largest = 0;
  for (std::size_t i = 0; i < wide.size(); ++i) {
    signal += wide[i] * wide[i];
    noise += std::pow(narrow[i] - wide[i], 2);
    largest = std::max(largest, std::abs(narrow[i] - wide[i]));
  }

  const Json found = report({"--weights", "int8"});
  EXPECT_EQ(found["frames"], kFrames);
  EXPECT_EQ(found["outputs"][0]["name"], "y");
  EXPECT_NEAR(found["outputs"][0]["snr_db"], 10 * std::log10(signal / noise), 1e-6);
  EXPECT_EQ(found["outputs"][0]["max_error"], largest);
  EXPECT_EQ(found["outputs"][1]["state"], true);
  EXPECT_EQ(found["float32"]["parameter_bytes"], 3 * kWidth * kWidth * 4);
  EXPECT_LT(found["narrow"]["parameter_bytes"], 3 * kWidth * kWidth * 2);
}

TEST_F(Compare, BlamesTheLayersThatKeepFloatSpares) {
  output_of(call("calibrate", {"-o", "r.json"}));
  for (Words flags : {Words{"--weights", "int8"}, {"--weights", "bf16"}, {"--ranges", "r.json"}}) {
    const Json all = report(flags);
    EXPECT_EQ(layers_in(all), (Words{"loud", "middling", "faint"})) << flags[1];
    flags.insert(flags.end(), {"--keep-float", "loud"});
    const Json spared = report(flags);
    EXPECT_EQ(layers_in(spared), (Words{"middling", "faint"})) << flags[1];
    EXPECT_GT(spared["outputs"][0]["snr_db"], all["outputs"][0]["snr_db"].get<double>() + 10);
  }
}

TEST_F(Compare, SaysThatAModelWithNothingToNarrowIsExact) {
  write_model("g (float[1, 64] x) => (float[1, 64] y) { y = Tanh(x) }");
  EXPECT_THAT(output_of({"compare", "m.onnx", "-i", "x=x.npy", "--weights", "int8"}),
              AllOf(HasSubstr("20 frames"), HasSubstr("exact")));
  EXPECT_THAT(error_of({"compare", "m.onnx", "-i", "x=x.npy"}, 2), HasSubstr("--weights"));
}

TEST_F(Compare, TakesAnInputOfOpenSizeWhole) {
  write_model("g (float[1, T, 64] x) => (float[1, T, 64] y) <" + matrix("w", 1, 1) +
              "> { y = MatMul(x, w) }");
  write_file("x.npy", to_npy(random_floats({1, kFrames, kWidth}, 4)));
  output_of({"calibrate", "m.onnx", "-i", "x=x.npy", "-o", "r.json"});
  EXPECT_THAT(output_of({"compare", "m.onnx", "-i", "x=x.npy", "--ranges", "r.json"}),
              HasSubstr("over 1 frame\n"));
  EXPECT_THAT(output_of({"compare", "m.onnx", "-i", "x=x.npy", "--ranges", "r.json", "--hop", "5"}),
              HasSubstr("over 4 frames\n"));
}

TEST_F(Compare, DrawsAChartInWhichNamesStayText) {
  const std::string model = R"(<b>&]]>\N".onnx)";
  std::filesystem::rename("m.onnx", model);
  Words words = call("compare", {"--weights", "int8", "-o", "chart.svg"});
  words[1] = model;
  EXPECT_THAT(output_of(words), HasSubstr("--keep-float"));
  EXPECT_THAT(read_file("chart.svg"),
              AllOf(HasSubstr(R"(&lt;b&gt;&amp;]]&gt;\N&quot;.onnx)"), HasSubstr(">middling<")));
}

}  // namespace
}  // namespace nnc::test
