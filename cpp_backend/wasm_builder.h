// Builds generated code into a WebAssembly module that imports nothing.
#pragma once

#include "soft_backend/soft_backend.h"

namespace nnc {

// The files that a user gets: those of generate_code and, for wasm32, NAME.wasm after them.
GeneratedCode generate_and_build(const Program& program, const CodeOptions& options);

}  // namespace nnc
