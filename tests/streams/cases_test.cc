// Whole suites of models, each for three streams with other inputs, against the same runs alone.
#include "driver/checking/test_case.h"
#include "importers/load.h"
#include "settings/settings.h"
#include "tests/streams/server.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

// Floats shrink, and their order turns. Integers may be indices or sizes, so they only turn.
Feeds disturbed(Feeds feeds, int stream) {
  for (auto& [name, data] : feeds) {
    for (Tensor& tensor : data.tensors) {
      if (tensor.size() == 0 || tensor.dtype() == DType::string) continue;
      tensor = tensor.clone();
      const std::int64_t turn = stream % tensor.size() * element_size(tensor.dtype());
      std::rotate(tensor.data(), tensor.data() + turn, tensor.data() + tensor.byte_size());
      if (tensor.dtype() != DType::float32) continue;
      for (float& value : tensor.as<float>()) value /= static_cast<float>(1 + stream);
    }
  }
  return feeds;
}

// Gives the share of the cases whose streams went together.
double expect_agreement(const std::string& folder, std::size_t stride,
                        const Options& options = {}) {
  constexpr int kStreams = 3;
  const std::vector<std::string> cases = find_cases(folder);
  double tried = 0, together = 0;
  for (std::size_t i = 0; i < cases.size(); i += stride) {
    std::shared_ptr<const Model> model;
    const auto runs = plan_case(cases[i], [&](const std::string& path) {
      model = std::make_shared<const Model>(load_model(path, {}));
      return std::make_shared<const Session>(model, options);
    });
    if (runs.empty()) continue;  // nnc refuses it, as the conformance tests know
    Server server(model, options, kStreams);
    std::map<int, Feeds> call;
    for (int stream = 0; stream < kStreams; ++stream) {
      for (const Feeds& feeds : {runs[0].feeds, disturbed(runs[0].feeds, stream)}) {
        if (error_of([&] { server.twins[stream].run(feeds); }) == "no error") call[stream] = feeds;
        server.twins[stream].reset();
      }
    }
    const auto check = [&] { EXPECT_TRUE(server.agrees(call, 1e-3)) << cases[i]; };
    EXPECT_EQ(error_of(check), "no error") << cases[i];
    ++tried;
    together += server.went_together();
  }
  return together / tried;
}

TEST(StackedCases, ASampleOfTheOnnxSuite) {
  EXPECT_GT(expect_agreement(onnx_suite_dir() + "/node", 13), 0.7);
}

TEST(StackedCases, ASampleOfTheRecurrentLayersAndOfExporters) {
  if (!shared_dir()) GTEST_SKIP() << "../shared is absent";
  EXPECT_GT(expect_agreement(*shared_dir() + "/recurrent", 5), 0.9);
  EXPECT_GT(expect_agreement(*shared_dir() + "/cases/exporters", 3), 0.5);
}

// Each stream takes random frames of this shape for a few calls, and the first skips one.
void expect_steady_agreement(const std::string& path, const Settings& settings,
                             const std::string& input, const Extents& shape) {
  const auto read = [](const std::string& text, const Declaration&) {
    return Tensor::scalar(DType::int64, std::stod(text));
  };
  const auto session =
      open_session(std::make_shared<const Model>(load_model(path, {})), settings, read);
  Server server({session, &session->model()}, session->options(), 3);
  for (int tick = 0; tick < 3; ++tick) {
    std::map<int, Feeds> call;
    for (int stream = tick % 2; stream < 3; ++stream) {
      call[stream] = {{input, random_floats(shape, 3 * tick + stream)}};
    }
    EXPECT_TRUE(server.agrees(call, 1e-3)) << path;
    EXPECT_TRUE(server.went_together()) << path;
  }
}

TEST(StackedCases, SileroWithItsContextAndNarrowWeights) {
  expect_steady_agreement(silero_vad_model(),
                          {{"freeze", "sr=16000"},
                           {"shape", "state=2x1x128"},
                           {"state", "state=stateN"},
                           {"context", "input=64"},
                           {"weights", "int8"}},
                          "input", {1, 512});
}

TEST(StackedCases, ADenoiserFromSoundToSound) {
  if (!shared_dir()) GTEST_SKIP() << "../shared is absent";
  expect_steady_agreement(*shared_dir() + "/models/dtln_1/model.onnx",
                          {{"stft", "512"},
                           {"hop", "128"},
                           {"window", "hann"},
                           {"state", "input_3=tf_op_layer_stack_2"}},
                          "input_2", {128});
}

TEST(StackedCases, TheOnnxSuite) { EXPECT_GT(expect_agreement(onnx_suite_dir(), 1), 0.7); }

TEST(StackedCases, AllSamples) {
  if (!shared_dir()) GTEST_SKIP() << "../shared is absent";
  for (const char* group : {"/recurrent", "/cases", "/models", "/tflite", "/openvino"}) {
    EXPECT_GT(expect_agreement(*shared_dir() + group, 1), 0.5) << group;
  }
  EXPECT_GT(expect_agreement(*shared_dir() + "/models", 1, {.optimize = false}), 0.5);
  EXPECT_GT(expect_agreement(*shared_dir() + "/models", 1, {.weights = DType::int8}), 0.5);
}

}  // namespace
}  // namespace nnc::test
