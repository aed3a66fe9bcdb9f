// What the Emitter tells the memory plan about each buffer that it allocated.
#pragma once

#include <optional>
#include <vector>

#include "runtime/program.h"

namespace nnc {

// A buffer or an input that may be overwritten by the step that first writes another buffer.
struct Reuse {
  Address source{};
  int call = 0;          // that step, counting calls from 1
  bool is_copy = false;  // then it has nothing left to do
};

// A buffer that the loop which first writes another reads from front to back. The two may overlap
// if the other starts at least `lead` bytes before it.
struct Trail {
  int source = 0;
  std::int64_t lead = 0;
};

// Before planning, a scratch address names one of these.
struct ScratchBuffer {
  Dim size{};                          // in bytes
  std::int64_t bound = 0;              // the most that `size` can be, or if it grows, typically is
  int block = 0;                       // where it was allocated
  std::optional<Symbol> part{};        // of a Parallel, each of whose parts has a copy
  bool has_slack = false;              // its last bytes are only there to be read and ignored
  std::optional<Address> placed_at{};  // inside another buffer
  std::optional<int> output{};         // it is the caller's memory for this output
  bool is_held = false;                // and holds state when the run starts
  std::vector<Reuse> reuses{};
  std::optional<Trail> trail{};
  std::size_t assignments = 0;  // how many came before it, and before all that lies inside it
};

}  // namespace nnc
