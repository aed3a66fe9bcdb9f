// The grammar of the command line, and its help.
#pragma once

#include <string>
#include <vector>

namespace nnc {

// Runs the command, or prints the help, and gives the exit status. A wrong call throws UsageError.
int run_command_line(std::vector<std::string> arguments);

}  // namespace nnc
