// Lays a program's scratch buffers out in one arena, by their lifetimes.
#pragma once

#include <optional>
#include <vector>

#include "runtime/program.h"

namespace nnc {

// A buffer that may be overwritten by the step that first writes another.
struct Reuse {
  int source = 0;
  int call = 0;          // that step, counting calls from 1
  bool is_copy = false;  // then it has nothing left to do
};

// Before planning, a scratch address names one of these.
struct ScratchBuffer {
  Dim size{};                          // in bytes
  std::int64_t bound = 0;              // the most that `size` can be
  int block = 0;                       // where it was allocated
  std::optional<Address> placed_at{};  // inside another buffer
  std::optional<int> output{};         // it is the caller's memory for this output
  std::vector<Reuse> reuses{};
};

// Rewrites every scratch address as an offset into the arena or an output, sets the arena's size,
// and drops the constants that no step reads.
void plan_memory(Program& program, const std::vector<ScratchBuffer>& buffers);

}  // namespace nnc
