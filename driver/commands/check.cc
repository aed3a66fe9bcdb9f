// nnc check: runs test cases, and prints one line for each.

#include "cpp_backend/cpp_backend.h"
#include "driver/checking/test_case.h"
#include "driver/commands/commands.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "importers/load.h"

namespace nnc {
namespace {

std::vector<std::string> all_cases(const std::vector<std::string>& directories) {
  std::vector<std::string> cases;
  for (const std::string& directory : directories) {
    const std::vector<std::string> found = find_cases(directory);
    if (found.empty()) {
      invalid("{} holds no case: expected {} beside test_data_set_0", quote(directory),
              join(case_model_names(), " or "));
    }
    cases.insert(cases.end(), found.begin(), found.end());
  }
  return cases;
}

// Lets the backend build all the cases at once.
void announce(const std::vector<std::string>& cases, const SessionLoader& load,
              const CppBackend& backend) {
  for (const std::string& directory : cases) {
    try {
      for (const PlannedRun& run : plan_case(directory, load)) backend.expect(*run.program);
    } catch (const Error&) {
      continue;  // running the case reports it
    }
  }
}

void print_result(const std::string& directory, const CaseResult& result) {
  const std::string name = printable(directory);
  switch (result.verdict) {
    case CaseResult::Verdict::passed:
      fmt::print("ok       {}: largest error {:.3g}\n", name, result.largest_error);
      break;
    case CaseResult::Verdict::wrong: fmt::print("WRONG    {}: {}\n", name, result.reason); break;
    case CaseResult::Verdict::refused: fmt::print("REFUSED  {}: {}\n", name, result.reason); break;
  }
  std::fflush(stdout);
}

}  // namespace

int check_command(const Flags& flags) {
  const std::shared_ptr<const Backend> backend = choose_backend(flags.settings);
  const auto load = [&](const std::string& path) { return load_session(path, flags, backend); };
  const std::vector<std::string> cases = all_cases(flags.cases);
  const auto* const generator = dynamic_cast<const CppBackend*>(backend.get());
  if (generator != nullptr && cases.size() > 1) announce(cases, load, *generator);

  int passed = 0;
  int failed = 0;
  for (const std::string& directory : cases) {
    const CaseResult result = run_case(directory, load, flags.tolerance);
    print_result(directory, result);
    ++(result.verdict == CaseResult::Verdict::passed ? passed : failed);
  }
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0 ? kExitSuccess : kExitFailure;
}

}  // namespace nnc
