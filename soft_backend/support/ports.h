// Lets a caller's tensors share memory. One that the steps cannot use where it lies goes through a
// spare in the scratch.
#ifndef NNC_SOFT_BACKEND_SUPPORT_PORTS_H_
#define NNC_SOFT_BACKEND_SUPPORT_PORTS_H_

#include <cstring>

#include "soft_backend/support/steps.h"

namespace nnc::kernels::generated {
namespace {

struct Region {
  const void* start;
  std::size_t size;

  bool holds(const void* byte) const {
    return reinterpret_cast<std::uintptr_t>(byte) - reinterpret_cast<std::uintptr_t>(start) < size;
  }
  bool overlaps(const Region& other) const { return holds(other.start) || other.holds(start); }
};

inline Region region(const void* start, std::int64_t size) {
  return {start, static_cast<std::size_t>(size)};
}

// An input that is still read once the state has begun to change.
inline ConstBytes input_apart_from(const Region& state, const Region& input, Bytes spare) {
  if (!state.holds(input.start)) return {input.start};
  return {std::memcpy(spare.start, input.start, input.size)};
}

// The first `count` of `inputs` are still read when an output is first written. It may replace the
// one that starts at `replaceable`.
inline bool is_in_the_way(const Region& output, const Region* inputs, int count,
                          const Region* replaceable) {
  for (const Region* input = inputs; input != inputs + count; ++input) {
    const bool replaces = input == replaceable && input->start == output.start;
    if (!replaces && input->overlaps(output)) return true;
  }
  return false;
}

// Null for an output that is not wanted, or that the next state takes the place of.
inline void* outside(const Region& state, void* output) {
  return state.holds(output) ? nullptr : output;
}

inline void deliver(void* output, const Region& written) {
  if (output != nullptr && output != written.start)
    std::memcpy(output, written.start, written.size);
}

}  // namespace
}  // namespace nnc::kernels::generated

#endif  // NNC_SOFT_BACKEND_SUPPORT_PORTS_H_
