// nnc calibrate, its file, and running under --ranges.
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/driver/command_line.h"

namespace nnc::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

Words operator+(Words front, const Words& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// An initializer in ONNX's text, with seeded values.
std::string weights(const std::string& name, const Extents& extents, unsigned seed) {
  const auto text = [](double value) { return fmt::format("{:.4f}", value / 2); };
  return fmt::format("float{} {} = {{{}}}", to_string(extents), name,
                     join(random_floats(extents, seed).to_doubles(), ", ", text));
}

std::string image_model(unsigned seed = 1) {
  return fmt::format(R"(g (float[n, 2, 8, 8] x) => (float[n, 5] y) <{}, {}, {}, {}> {{
    first = Conv<pads = [1, 1, 1, 1]>(x, w, b)
    positive = Relu(first)
    second = Conv<group = 4, pads = [1, 1, 1, 1]>(positive, d)
    sum = Add(second, positive)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sum)
    flat = Flatten(pooled)
    y = MatMul(flat, m)
  }})",
                     weights("w", {4, 2, 3, 3}, seed), weights("b", {4}, 2),
                     weights("d", {4, 1, 3, 3}, 3), weights("m", {64, 5}, 4));
}

class Calibrate : public CommandLine {
 protected:
  static void save(const std::string& path, const Tensor& tensor) {
    write_file(path, to_npy(tensor));
  }
  static Json tensors() { return Json::parse(read_file("r.json"))["tensors"]; }
  static void edit(const std::function<void(Json&)>& change) {
    Json file = Json::parse(read_file("r.json"));
    change(file);
    write_file("edited.json", file.dump());
  }

  void calibrate_images(const Words& flags = {}) {
    write_model(image_model());
    save("x.npy", random_floats({20, 1, 2, 8, 8}, 5));
    save("other.npy", random_floats({10, 1, 2, 8, 8}, 6));
    output_of(Words{"calibrate", "m.onnx", "-i", "x=x.npy", "-o", "r.json"} + flags);
  }

  // Of the output y of a stream, with the flags against without them.
  double decibels(const Words& inputs, const Words& flags) {
    output_of(Words{"stream", "m.onnx", "-o", "exact"} + inputs);
    output_of(Words{"stream", "m.onnx", "-o", "narrow"} + inputs + flags);
    const auto exact = load("exact/y.npy").to_doubles(), narrow = load("narrow/y.npy").to_doubles();
    double signal = 0, noise = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      signal += exact[i] * exact[i];
      noise += (exact[i] - narrow.at(i)) * (exact[i] - narrow.at(i));
    }
    EXPECT_GT(noise, 0) << "nothing was rounded";
    return 10 * std::log10(signal / noise);
  }

  std::string drawing(const Words& flags) {
    return output_of(Words{"dot", "m.onnx", "--stage", "optimized"} + flags);
  }

  std::string refusal(const std::string& file = "edited.json") {
    return error_of({"run", "m.onnx", "--random", "--ranges", file});
  }
};

TEST_F(Calibrate, RecordsEachTensorsRangeWithStateCarried) {
  write_model(kAccumulator);
  write_file("x.csv", "1\n2\n-7\n1\n");
  EXPECT_THAT(output_of({"calibrate", "m.onnx", "-i", "x=x.csv", "--hop", "1", "--state",
                         "before=after", "-o", "r.json"}),
              HasSubstr("frames: 4"));
  EXPECT_EQ(tensors()["x"], Json::parse(R"({"min": -7, "max": 2})"));
  EXPECT_EQ(tensors()["total"], Json::parse(R"({"min": -4, "max": 3})"));
}

TEST_F(Calibrate, LayersAndWhatLiesBetweenThemRunInIntegers) {
  calibrate_images();
  const std::string graph = drawing({"--ranges", "r.json"});
  EXPECT_THAT(graph, HasSubstr("IntegerConv"));
  EXPECT_THAT(graph, HasSubstr("IntegerMatMul"));
  EXPECT_THAT(graph, HasSubstr("Requantize"));
  EXPECT_THAT(graph, Not(HasSubstr("Dequantize")));
  EXPECT_GT(decibels({"-i", "x=other.npy"}, {"--ranges", "r.json"}), 29);
}

TEST_F(Calibrate, TheFileOutlastsFlagsThatKeepTheModel) {
  calibrate_images();
  const Words run{"run", "m.onnx", "--random", "--dim", "n=3", "--ranges", "r.json", "-o"};
  output_of(run + Words{"usual"});
  for (const Words& flags : {Words{"--isa", "baseline"}, Words{"--threads", "2"}}) {
    output_of(run + Words{"other"} + flags);
    EXPECT_TRUE(matches(load("other/y.npy"), load("usual/y.npy"), 0)) << flags[0];
  }
  EXPECT_GT(decibels({"-i", "x=other.npy"}, {"--ranges", "r.json", "-O0"}), 29);
  output_of({"compile", "m.onnx", "--dim", "n=1..4", "--ranges", "r.json", "-o", "out"});
}

TEST_F(Calibrate, MoreDecibelsTakeMoreBits) {
  calibrate_images({"--snr", "10"});
  for (const char* name : {"x", "positive", "second", "flat"})
    EXPECT_EQ(tensors()[name]["bits"], 8);
  EXPECT_FALSE(tensors()["first"].contains("bits"));
  calibrate_images({"--snr", "120"});
  EXPECT_EQ(tensors()["x"]["bits"], 32);
}

TEST_F(Calibrate, ATensorWhoseSmallValuesMatterGetsSixteenBits) {
  write_model(fmt::format(R"(g (float[1, 8] x) => (float[1, 8] y) <{}, {}, float gain = {{1000}}> {{
    p = MatMul(x, w)
    loud = Mul(p, gain)
    squashed = Softsign(loud)
    y = MatMul(squashed, v)
  }})",
                          weights("w", {8, 8}, 1), weights("v", {8, 8}, 2)));
  Tensor x = random_floats({200, 1, 8}, 3);
  for (float& value : x.as<float>().subspan(8)) value /= 500;
  save("x.npy", x);
  output_of({"calibrate", "m.onnx", "-i", "x=x.npy", "--snr", "25", "-o", "r.json"});
  EXPECT_EQ(tensors()["x"]["bits"], 16);
  EXPECT_EQ(tensors()["squashed"]["bits"], 8);
}

TEST_F(Calibrate, SixteenBitsLeaveRoomForLouderData) {
  calibrate_images();
  edit([](Json& file) {
    for (Json& entry : file["tensors"]) entry["bits"] = 16;
  });
  Tensor louder = random_floats({10, 1, 2, 8, 8}, 6);
  for (float& value : louder.as<float>()) value *= 3;
  save("louder.npy", louder);
  EXPECT_GT(decibels({"-i", "x=louder.npy"}, {"--ranges", "edited.json"}), 38);
}

TEST_F(Calibrate, TheRoundingErrorsOfAChannelsWeightsCancel) {
  // In steps of 1, each of the last four is 0.25 from a whole number, all on one side.
  write_model(R"(g (float[1, 5] x) => (float[1, 1] y)
    <float[5, 1] w = {127, 10.25, 20.25, 30.25, 40.25}> { y = MatMul(x, w) })");
  output_of({"calibrate", "m.onnx", "-i", "x=1", "-o", "r.json"});
  edit([](Json& file) { file["tensors"]["x"]["bits"] = 16; });
  output_of({"run", "m.onnx", "-i", "x=1", "--ranges", "edited.json", "-o", "out"});
  EXPECT_NEAR(load("out/y.npy").to_doubles()[0], 228, 0.05);
}

TEST_F(Calibrate, RangesOfWholeSequencesServeAStream) {
  write_model(fmt::format(R"(g (float[1, 2, T] x) => (float[1, 2, T] y) <{}, {}> {{
    first = Conv<pads = [1, 1]>(x, w)
    positive = Relu(first)
    y = Conv<pads = [2, 0]>(positive, v)
  }})",
                          weights("w", {4, 2, 3}, 1), weights("v", {2, 4, 3}, 2)));
  save("x.npy", random_floats({1, 2, 200}, 3));
  output_of({"calibrate", "m.onnx", "-i", "x=x.npy", "--hop", "200", "-o", "r.json"});
  const Words stream{"-i", "x=x.npy", "--stream", "T=4"};
  EXPECT_THAT(drawing(Words{"--ranges", "r.json", "--stream", "T=4"}),
              Not(HasSubstr("label=\"Conv")));
  EXPECT_GT(decibels(stream, {"--ranges", "r.json"}), 29);
  output_of(Words{"calibrate", "m.onnx", "-o", "r.json"} + stream);
  EXPECT_GT(decibels(stream, {"--ranges", "r.json"}), 29);
}

TEST_F(Calibrate, ReachesIntoBranchesAndBodies) {
  write_model(fmt::format(R"(g (float[1, 8] x, bool go) => (float[1, 8] y) <{}, int64 n = {{3}}> {{
    y = If(go) <
      then_branch = yes () => (float[1, 8] looped) {{
        looped = Loop(n, "", x) <body = step (int64 i, bool c, float[1, 8] h) => (bool c, float[1, 8] next) {{
          doubled = Add(h, h)
          mixed = MatMul(doubled, w)
          next = Max(doubled, mixed)
        }}>
      }},
      else_branch = no () => (float[1, 8] other) {{ negated = Neg(x)  other = MatMul(negated, w) }}>
  }})",
                          weights("w", {8, 8}, 1)));
  save("x.npy", random_floats({30, 1, 8}, 2));
  output_of({"calibrate", "m.onnx", "-i", "x=x.npy", "-i", "go=1", "-o", "r.json"});
  EXPECT_GE(tensors()["doubled"]["max"], 8 * tensors()["x"]["max"].get<double>() - 1e-5);
  EXPECT_FALSE(tensors().contains("negated"));
  EXPECT_GT(decibels({"-i", "x=x.npy", "-i", "go=1"}, {"--ranges", "r.json"}), 29);
  // The branch that the data never took stays in floats.
  const Words other{"run", "m.onnx", "--random", "-i", "go=0"};
  EXPECT_EQ(output_of(other + Words{"--ranges", "r.json"}), output_of(other));
}

TEST_F(Calibrate, ALayerCanBeKeptInFloats) {
  calibrate_images();
  edit([](Json& file) { file["tensors"]["flat"] = {{"bits", 32}}; });
  EXPECT_THAT(drawing({"--ranges", "edited.json"}), Not(HasSubstr("IntegerMatMul")));
}

TEST_F(Calibrate, RefusesTheRangesOfAnotherModel) {
  calibrate_images();
  write_model(image_model(/*seed=*/9));
  EXPECT_THAT(refusal("r.json"), HasSubstr("'r.json': it was made for another model"));
  std::string shifted = image_model();
  write_model(shifted.replace(shifted.find("1, 1, 1, 1"), 10, "2, 2, 0, 0"));
  EXPECT_THAT(refusal("r.json"), HasSubstr("another model"));
}

TEST_F(Calibrate, AModelKeepsItsFingerprint) {
  calibrate_images();
  EXPECT_EQ(Json::parse(read_file("r.json"))["model"], "81b849f245a73fe0");
}

TEST_F(Calibrate, SaysWhatIsWrongWithAnEditedFile) {
  calibrate_images();
  const auto refusal_of = [&](const char* pointer, const Json& value) {
    edit([&](Json& file) { file[Json::json_pointer(pointer)] = value; });
    return refusal();
  };
  EXPECT_THAT(refusal_of("/version", 2), HasSubstr("its version is 2"));
  EXPECT_THAT(refusal_of("/tensors/x/min", 5), HasSubstr("tensor 'x': \"min\" is 5, above"));
  EXPECT_THAT(refusal_of("/tensors/x/max", "NaN"), HasSubstr("\"max\" must be a finite"));
  EXPECT_THAT(refusal_of("/tensors/x/max", 1e39), HasSubstr("\"max\" must be a finite"));
  EXPECT_THAT(refusal_of("/tensors/x/bits", 4), HasSubstr("must be 8, 16 or 32"));
  EXPECT_THAT(refusal_of("/tensors/x/bit", 8), HasSubstr("there is no field 'bit'"));
  EXPECT_THAT(refusal_of("/tensors/z/bits", 32), HasSubstr("the model has no tensor 'z'"));
  edit([](Json& file) { file["tensors"].erase("positive"); });
  EXPECT_THAT(refusal(), HasSubstr("there is no range for tensor 'positive'"));
  write_file("edited.json", "{\"tensors\": {\n\"x\": {\"min\": NaN}}}");
  EXPECT_THAT(refusal(), HasSubstr("line 2"));
  write_file("edited.json", R"({"tensors": {"x": {}, "x": {}}})");
  EXPECT_THAT(refusal(), HasSubstr("'x' is there twice"));
  EXPECT_THAT(refusal("m.onnx"), HasSubstr("it is not JSON"));
}

TEST_F(Calibrate, ReadsAFileThatWindowsSaved) {
  calibrate_images();
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : read_file("r.json")) saved += c == '\n' ? "\r\n" : std::string(1, c);
  write_file("saved.json", saved);
  EXPECT_EQ(output_of({"run", "m.onnx", "--random", "--ranges", "saved.json"}),
            output_of({"run", "m.onnx", "--random", "--ranges", "r.json"}));
}

TEST_F(Calibrate, AFailureLeavesTheOldFileAndTheInputs) {
  calibrate_images();
  const std::string old = read_file("r.json"), data = read_file("x.npy");
  Tensor x = random_floats({3, 1, 2, 8, 8});
  x.as<float>().back() = NAN;
  save("bad.npy", x);
  EXPECT_THAT(error_of({"calibrate", "m.onnx", "-i", "x=bad.npy", "-o", "r.json"}),
              HasSubstr("frame 2"));
  error_of({"calibrate", "m.onnx", "-i", "x=x.npy", "-o", "x.npy"});
  EXPECT_EQ(read_file("r.json"), old);
  EXPECT_EQ(read_file("x.npy"), data);
}

}  // namespace
}  // namespace nnc::test
