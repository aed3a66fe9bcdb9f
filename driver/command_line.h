// The grammar of the command line, and its help.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/flags.h"

namespace nnc {

struct Invocation {
  int (*command)(const Flags&) = nullptr;
  Flags flags;
};

// Empty if the call asked only for help or the version, which it prints. Throws UsageError.
std::optional<Invocation> parse_command_line(std::vector<std::string> arguments);

}  // namespace nnc
