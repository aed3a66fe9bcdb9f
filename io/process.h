// Starts other programs, with an argument list and never through a shell.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nnc {

struct ProcessResult {
  int status = 0;  // the exit status, or 128 plus the signal that ended it
  std::string output;
  std::string errors;
  std::int64_t peak_memory = 0;  // bytes
};

// Looks `arguments[0]` up on the PATH, gives it `input`, and waits. It is an error if the program
// cannot be started.
ProcessResult run_process(std::vector<std::string> arguments, std::string_view input = {});

}  // namespace nnc
