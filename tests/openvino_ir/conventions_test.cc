// What an IR file means, and whole models through the command.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "io/files.h"
#include "io/process.h"
#include "tests/openvino_ir/net.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

// With a cache of its own, and a quick compiler.
ProcessResult command(const Words& arguments) {
  const TempDir cache;
  Words words{"env", "XDG_CACHE_HOME=" + cache.path(), "CXX=g++ -O0", nnc_binary()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return run_process(words);
}

void expect_samples_to_match(Words flags) {
  if (!shared_dir() || !is_directory(*shared_dir() + "/openvino"))
    GTEST_SKIP() << "no ../shared/openvino";
  flags.insert(flags.begin(), {"check", *shared_dir() + "/openvino"});
  const ProcessResult result = command(flags);
  EXPECT_THAT(result.output, testing::EndsWith(" passed, 0 failed\n")) << result.errors;
}

TEST(OpenvinoSamples, Match) { expect_samples_to_match({}); }
TEST(OpenvinoSamples, MatchUnoptimized) { expect_samples_to_match({"-O0"}); }
TEST(OpenvinoSamples, MatchAsGeneratedCode) { expect_samples_to_match({"--backend", "cpp"}); }

TEST(Openvino, PortsKeepTheFilesOrderAndTheirTensorsNames) {
  Net net;
  const int b = net.parameter("b", "?,1..8"), a = net.parameter("a", "1");
  net.result(net.layer("ReLU", "second", {a}));
  net.result(net.layer("relu", "first", {b}));
  net.layers = replaced(net.layers, R"(<port id="9"/>)", R"(<port id="9" names="b\,0,other"/>)");
  const auto model = net.load();
  EXPECT_EQ(model->inputs[0].name + " " + model->inputs[0].alias + " " + model->inputs[1].name,
            "b,0 b a");
  EXPECT_EQ(model->inputs[0].shape.value_or(Shape()).at(1).range().max, 8);
  EXPECT_EQ(model->outputs[0].name + " " + model->outputs[1].name, "second first");
}

TEST(Openvino, AnLstmsGatesAreForgetInputCellOutput) {
  Net net;
  const int x = net.parameter("x", "1,1"), zero = net.constant("4,1", {0, 0, 0, 0});
  net.result(net.layer("LSTMCell", "h", {x, x, x, zero, zero, net.constant("4", {1, 2, 3, 4})},
                       R"(hidden_size="1")"));
  const auto sigmoid = [](double sum) { return 1 / (1 + std::exp(-sum)); };
  const double c = sigmoid(1) * 0.5 + sigmoid(2) * std::tanh(3);
  EXPECT_TRUE(matches(run(net.load(), {{"x", floats({1, 1}, {0.5})}})[0],
                      floats({1, 1}, {sigmoid(4) * std::tanh(c)})));
}

TEST(Openvino, ATensorIteratorMayRunBackward) {
  Net body, net;
  body.result(body.layer("Add", "sum", {body.parameter("x", "1"), body.parameter("total", "1")}));
  net.result(net.layer("TensorIterator", "y", {net.parameter("x", "3"), net.constant("1", {100})},
                       "", "<body>" + body.body() + R"(</body><port_map>
    <input external_port_id="0" internal_layer_id="0" axis="0" start="-1" end="0" stride="-1"/>
    <input external_port_id="1" internal_layer_id="1"/>
    <output external_port_id="9" internal_layer_id="3" axis="0"/>
    </port_map><back_edges><edge from-layer="3" to-layer="1"/></back_edges>)"));
  EXPECT_TRUE(
      matches(run(net.load(), {{"x", floats({3}, {1, 2, 3})}})[0], floats({3}, {103, 105, 106})));
}

TEST(Openvino, Version10LeavesAConstantsTypeToItsPort) {
  Net net = shift();
  net.layers = replaced(
      net.layers,
      R"(element_type="f32" shape="2" offset="0" size="8"/><input></input><output><port id="9"/>)",
      R"(offset="0" size="8"/><output><port id="9" precision="FP32"><dim>2</dim></port>)");
  const auto model = std::make_shared<const Model>(
      load_model_bytes(replaced(net.bytes(), R"(version="11")", R"(version="10")")));
  EXPECT_TRUE(matches(run(model, {{"x", floats({2}, {1, 2})}})[0], floats({2}, {11, 22})));
}

TEST(OpenvinoCommands, TheWeightsLieBesideTheXmlInAnyOfItsEncodings) {
  const TempDir folder;
  const std::string model = folder / "a.b.xml", text = shift().xml();
  write_file(model, text);
  EXPECT_THAT(command({"run", model, "-i", "[1,2]"}).errors, HasSubstr("the weights 'a.b.bin'"));
  write_file(folder / "a.b.bin", shift().weights);
  std::string utf16 = "\xff\xfe";
  for (const char letter : text) utf16 += {letter, '\0'};
  for (const std::string& saved : {text, "\xef\xbb\xbf\r\n" + text, utf16}) {
    write_file(model, saved);
    EXPECT_THAT(command({"run", model, "-i", "[1,2]"}).output, HasSubstr("22"));
  }
}

TEST(OpenvinoCommands, StreamAndGeneratedCodeCarryVariables) {
  const TempDir folder;
  const std::string model = folder / "total.xml";
  write_file(model, running_total().xml());
  write_file(folder / "total.bin", running_total().weights);
  write_file(folder / "x.json", "[[1, 2], [1, 2]]");
  for (const char* backend : {"interpreter", "cpp"}) {
    EXPECT_EQ(command({"stream", model, "-i", folder / "x.json", "--backend", backend}).output,
              "0 11 22\n1 12 24\n");
  }
}

}  // namespace
}  // namespace nnc::test
