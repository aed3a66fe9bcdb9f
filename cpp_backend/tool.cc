#include "cpp_backend/tool.h"

#include <sstream>

#include "runtime/error.h"

namespace nnc {
namespace {

constexpr int kErrorLinesShown = 20;

std::string how_to_get(const Tool& tool) {
  return fmt::format("this target needs {} (on Debian and Ubuntu: apt install {})", tool.program,
                     tool.packages);
}

}  // namespace

std::string Tool::run(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program);
  const ProcessResult result = about(how_to_get(*this), [&] { return run_process(arguments); });
  if (result.status != 0) {
    invalid("{} (from {}) failed with status {}:{}", program, packages, result.status,
            first_lines(result.errors));
  }
  return result.output;
}

std::unique_ptr<Child> Tool::start(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program);
  return about(how_to_get(*this), [&] { return std::make_unique<Child>(arguments); });
}

std::string first_lines(const std::string& text) {
  std::istringstream lines(text);
  std::string shown, line;
  for (int count = 0; count < kErrorLinesShown && std::getline(lines, line); ++count) {
    shown += "\n  " + printable(line);
  }
  return shown;
}

}  // namespace nnc
