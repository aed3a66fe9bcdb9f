// Runs a folder in the ONNX test-data layout: a model, and test_data_set_N folders that hold
// input_N.pb and output_N.pb. A folder `stream` may hold the same files for consecutive frames.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "driver/checking/comparison.h"
#include "interpreter/session.h"

namespace nnc {

struct CaseResult {
  enum class Verdict {
    passed,
    wrong,    // it ran, and an output differs
    refused,  // it did not run, and `reason` is the error
  };

  Verdict verdict = Verdict::passed;
  double largest_error = 0;
  std::string reason{};
};

// The cases at or below a folder, sorted.
std::vector<std::string> find_cases(const std::string& directory);

using SessionLoader = std::function<std::shared_ptr<const Session>(const std::string& model_path)>;

// A data set's inputs, with the program that is specialized for them.
struct PlannedRun {
  Feeds feeds;
  std::shared_ptr<const Program> program;
};

// What running a case would run, up to the first error, which is left for run_case to report.
std::vector<PlannedRun> plan_case(const std::string& directory, const SessionLoader& load);

// Neither throws, unless the loader throws something that is not about the case.
CaseResult run_case(const std::string& directory, const SessionLoader& load,
                    const Tolerance& tolerance);
CaseResult run_case(const std::string& directory, const Options& options = {},
                    const std::shared_ptr<const Backend>& backend = interpreter_backend(),
                    const Tolerance& tolerance = {});

}  // namespace nnc
