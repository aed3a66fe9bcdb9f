// The nnc command: runs one command, and turns whatever goes wrong into a message and a status.

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "driver/command_line.h"
#include "driver/system/console.h"

namespace {

int run(std::vector<std::string> arguments) {
  const auto invocation = nnc::parse_command_line(std::move(arguments));
  const int status = invocation ? invocation->command(invocation->flags) : nnc::kExitSuccess;
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    nnc::invalid("cannot write to standard output: {}", std::strerror(errno));
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its size limit is then a failed write.
  try {
    return run({argv + 1, argv + argc});
  } catch (const nnc::UsageError& error) {
    std::fprintf(stderr, "nnc: error: %s (see --help)\n", error.what());
    return nnc::kExitUsage;
  } catch (const std::exception& exception) {
    std::fflush(stdout);
    std::fprintf(stderr, "nnc: error: %s\n", nnc::describe(exception).c_str());
    return nnc::kExitFailure;
  }
}
