// A program that a backend needs and nnc does not bring. Where it is missing, the error says which
// package has it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/process.h"

namespace nnc {

struct Tool {
  const char* program;
  const char* packages;  // Debian's

  // Gives its output. It is an error if it fails.
  std::string run(std::vector<std::string> arguments) const;
  std::unique_ptr<Child> start(std::vector<std::string> arguments) const;
};

// The start of what a program said, to end a message with.
std::string first_lines(const std::string& text);

}  // namespace nnc
