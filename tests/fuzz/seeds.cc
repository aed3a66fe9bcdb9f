#include "tests/fuzz/seeds.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "driver/checking/test_case.h"
#include "io/files.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

constexpr std::size_t kLargestSeed = 16 << 10;
constexpr int kIrVersionWithDefaults = 10;

std::string with_its_inputs(const std::string& folder) {
  onnx::ModelProto model;
  model.ParseFromString(read_file(folder + "/model.onnx"));
  model.set_ir_version(kIrVersionWithDefaults);
  onnx::GraphProto& graph = *model.mutable_graph();
  int number = 0;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    const auto gives_it = [&](const auto& tensor) { return tensor.name() == input.name(); };
    if (std::any_of(graph.initializer().begin(), graph.initializer().end(), gives_it)) continue;
    const std::string file = fmt::format("{}/test_data_set_0/input_{}.pb", folder, number++);
    if (!input.type().has_tensor_type() || !exists(file)) continue;
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.ParseFromString(read_file(file));
    tensor.set_name(input.name());
  }
  return model.SerializeAsString();
}

}  // namespace

std::vector<std::string> seed_models() {
  std::vector<std::string> cases = find_cases(onnx_suite_dir());
  if (shared_dir()) {
    for (std::string& sample : find_cases(*shared_dir() + "/recurrent")) {
      cases.push_back(std::move(sample));
    }
  }
  std::vector<std::string> seeds;
  for (const std::string& folder : cases) {
    std::string seed = with_its_inputs(folder);
    if (seed.size() <= kLargestSeed) seeds.push_back(std::move(seed));
  }
  return seeds;
}

}  // namespace nnc::test
