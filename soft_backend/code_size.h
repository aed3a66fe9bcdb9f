// Guesses how large a program's machine code is on a Cortex-M, without a compiler.
#pragma once

#include "runtime/program.h"

namespace nnc::soft_backend {

// With the start-up code, and without the parameters.
std::int64_t estimate_code_bytes(const Program& program);

}  // namespace nnc::soft_backend
