// The memory that a program needs under one timeline: leases for its buffers, and spares for those
// of its caller's tensors that may not be where the program can use them.
#pragma once

#include <vector>

#include "core/lowering/memory/arena.h"
#include "core/lowering/memory/timeline.h"

namespace nnc::memory {

struct Demand {
  Demand(const Timeline& timeline, const Moments& moments, const Program& program,
         const std::vector<ScratchBuffer>& buffers);

  std::vector<Lease> leases;  // the spares come last
  std::size_t buffer_leases = 0;
  std::vector<Dim> sizes;  // of those, in one run
  // Where each buffer lies. In scratch, the index is that of a lease.
  std::vector<Address> homes;
  // As the Program's, but each `spare` is the index of a lease.
  std::vector<InputUse> inputs;
  std::vector<OutputUse> outputs;
};

// From one part's copy of a buffer to the next.
Dim part_stride(const ScratchBuffer& buffer, const Program& program);

// Room for `bytes`, in terms of the symbols that are known. An `undecided` error if the bounds of
// the others are so far that most of it would be wasted.
Dim near_bound(const Dim& bytes, const std::function<bool(const Symbol&)>& is_known);

// For each output, the one input that it is the next state of.
std::vector<std::optional<int>> replaced_inputs(const Program& program);

}  // namespace nnc::memory
