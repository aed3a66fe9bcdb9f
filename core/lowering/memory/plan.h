// Orders a program's steps, and lays its scratch buffers out in one arena by their lifetimes.
#pragma once

#include <vector>

#include "core/ir/symbol_names.h"
#include "core/lowering/memory/scratch_buffer.h"

namespace nnc::memory {

// Rewrites every scratch address as an offset into the arena or an output, says how the program
// uses its caller's memory, and drops the constants that no step reads. The symbols of a program
// that grows get other names than those that are `taken`.
void plan(Program& program, const std::vector<ScratchBuffer>& buffers, bool may_reorder,
          SymbolNames& taken);

}  // namespace nnc::memory
