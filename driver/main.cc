// The nnc command: runs one command, and turns whatever goes wrong into a message and a status.

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "driver/command_line.h"
#include "driver/flags.h"
#include "driver/system/console.h"
#include "interpreter/openblas.h"
#include "io/safeguards.h"

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its size limit is then a failed write.
  nnc::protect_files_that_are_read();
  nnc::clean_up_on_interrupt();
  nnc::keep_openblas_to_one_thread();
  try {
    const int status = nnc::run_command_line({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      nnc::invalid("cannot write to standard output: {}", std::strerror(errno));
    }
    return status;
  } catch (const nnc::UsageError& error) {
    std::fprintf(stderr, "nnc: error: %s (see --help)\n", error.what());
    return nnc::kExitUsage;
  } catch (const std::exception& exception) {
    std::fflush(stdout);
    std::fprintf(stderr, "nnc: error: %s\n", nnc::describe(exception).c_str());
    return nnc::kExitFailure;
  }
}
