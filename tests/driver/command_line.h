// Runs the nnc command, through its real binary.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "driver/tensors/npy.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"
#include "io/process.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {

// The running total of its frames.
inline constexpr const char* kAccumulator = R"(
  accumulator (float[1, n] x, float[1, 1] before) => (float[1, 1] total, float[1, 1] after) {
    s = ReduceSum(x)
    total = Add(s, before)
    after = Identity(total)
  })";

// Each test works in a folder of its own.
class CommandLine : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::current_path(folder_.path()); }
  void TearDown() override { std::filesystem::current_path(start_); }

  ProcessResult nnc(std::vector<std::string> arguments, std::string_view input = {}) {
    arguments.insert(arguments.begin(), binary_);
    return run_process(arguments, input);
  }

  std::string output_of(const std::vector<std::string>& arguments) {
    const ProcessResult result = nnc(arguments);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result.output;
  }

  std::string error_of(const std::vector<std::string>& arguments, int status = 1) {
    const ProcessResult result = nnc(arguments);
    EXPECT_EQ(result.status, status) << result.errors;
    return result.errors;
  }

  // Runs a shell script, in which "$nnc" is the command.
  ProcessResult shell(const std::string& script) {
    return run_process({"env", "nnc=" + binary_, "bash", "-c", script});
  }

  static void write_model(const std::string& text, const std::string& path = "m.onnx") {
    write_file(path, model_bytes(text));
  }
  static Tensor load(const std::string& path) { return parse_npy(read_file(path)); }

  static void write_case(const std::string& directory, const std::string& model,
                         const std::vector<Tensor>& inputs, const Tensor& output) {
    const std::string data = directory + "/test_data_set_0/";
    make_directories(data);
    write_model(model, directory + "/model.onnx");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      write_file(fmt::format("{}input_{}.pb", data, i), serialize_onnx_data(inputs[i]));
    }
    write_file(data + "output_0.pb", serialize_onnx_data(output));
  }

 private:
  std::string binary_ = nnc_binary();
  std::filesystem::path start_ = std::filesystem::current_path();
  TempDir folder_;
};

}  // namespace nnc::test
