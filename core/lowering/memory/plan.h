// Orders a program's steps, and lays its scratch buffers out in one arena by their lifetimes.
#pragma once

#include <vector>

#include "core/lowering/memory/scratch_buffer.h"

namespace nnc::memory {

// Rewrites every scratch address as an offset into the arena or an output, says how the program
// uses its caller's memory, and drops the constants that no step reads.
void plan(Program& program, const std::vector<ScratchBuffer>& buffers, bool may_reorder);

}  // namespace nnc::memory
