// Gradients of the sample models, for every float input and weight.
//
// By default these take a part of the recurrent cases, and the interpreter. NNC_GRADIENTS_FULLY
// asks for every case, and NNC_GRADIENT_BACKEND=cpp for generated code.
#include <cstdlib>

#include "importers/load.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"
#include "tests/gradients/differences.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

// A blank background makes the windows of a max pool tie, and there is no derivative at a tie.
Tensor jittered(const Tensor& tensor) {
  if (tensor.dtype() != DType::float32) return tensor;
  Tensor moved = random_floats(tensor.extents());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    moved.as<float>()[i] = tensor.as<float>()[i] + 0.01F * moved.as<float>()[i];
  }
  return moved;
}

Differences differences_of(const std::string& folder) {
  const Model model = load_model(folder + "/model.onnx");
  Feeds feeds;
  for (std::size_t i = 0; i < model.inputs.size() && !model.inputs[i].default_value; ++i) {
    const std::string file = fmt::format("{}/test_data_set_0/input_{}.pb", folder, i);
    feeds[model.inputs[i].name] = jittered(read_onnx_data(file).data.tensor());
  }
  return {with_weights(folder + "/model.onnx", {}), feeds, float_tensors(model), 1};
}

Setting backend() {
  const char* asked = std::getenv("NNC_GRADIENT_BACKEND");
  return {"backend", asked ? asked : "interpreter"};
}

TEST(SampleGradients, OfTheRecurrentCasesInEveryForm) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  const std::string root = *shared_dir() + "/recurrent";
  const std::vector<std::string> cases = list_directory(root);
  ASSERT_FALSE(cases.empty());
  for (std::size_t i = 0; i < cases.size(); i += std::getenv("NNC_GRADIENTS_FULLY") ? 1 : 5) {
    const Differences differences = differences_of(join_path(root, cases[i]));
    for (const char* form : {"fused", "loop", "unrolled", "primitive"}) {
      EXPECT_TRUE(differences.agree({{"recurrent", form}, backend()})) << cases[i] << ", " << form;
    }
  }
}

class SampleModel : public ::testing::TestWithParam<const char*> {};

TEST_P(SampleModel, HasTheGradientsOfCentralDifferences) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  EXPECT_TRUE(differences_of(*shared_dir() + "/models/" + GetParam()).agree({backend()}));
}

INSTANTIATE_TEST_SUITE_P(Shared, SampleModel,
                         ::testing::Values("dtln_1", "dtln_2", "gtcrn", "silero_vad_static",
                                           "plc_nsnet2", "unitree_g1", "mnist"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace nnc::test
