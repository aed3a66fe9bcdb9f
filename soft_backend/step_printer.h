// Prints a program's steps as member functions, in the vocabulary of support/steps.h. `run` is the
// first of them. Each holds a bounded number of steps, so that compile time is linear in the
// program's length and the stack does not grow with it.
#pragma once

#include <set>
#include <string>

#include "runtime/program.h"
#include "soft_backend/interface.h"
#include "soft_backend/serializer.h"

namespace nnc::soft_backend {

struct PrintedSteps {
  std::string source;
  std::set<std::string> headers;  // of the kernels that are called
  std::int64_t stack_bytes = 0;   // a bound on these functions' frames, without the kernels'
  bool needs_64_bits = false;     // some field's value does not fit a 32-bit Index
};

// Adds the constants that the steps mention to `params`. With `marks_calls`, nnc_step_done()
// follows each call.
PrintedSteps print_steps(const Program& program, const Interface& interface, Serializer& params,
                         bool marks_calls);

}  // namespace nnc::soft_backend
