// What the integer products of microcontrollers hand to a way of summing.
#ifndef NNC_KERNELS_MICRO_BLOCK_H_
#define NNC_KERNELS_MICRO_BLOCK_H_

#include "kernels/cortex_m.h"
#include "kernels/micro_layout.h"

namespace nnc::kernels {
namespace {

// The activations that one row sums. The outermost loop is first.
struct MicroWindow {
  Index extents[kMicroLoops], strides[kMicroLoops];
  NNC_FIELDS(extents, strides)

  Index run() const { return extents[2]; }
  Index runs() const { return extents[0] * extents[1]; }

  // Gives `visit` the offset of each run of the innermost loop.
  template <class Visit>
  NNC_INLINE void for_each_run(Visit visit) const {
    for (Index outer = 0; outer < extents[0]; ++outer) {
      Index offset = outer * strides[0];
      for (Index left = extents[1]; left > 0; --left, offset += strides[1]) visit(offset);
    }
  }
};

// Some rows, times one panel: sums[row][column] = starts[column] + the products. Assembly loads
// the fields in this order.
template <class Input, class Weight>
struct MicroBlock {
  const Input** rows;
  const Weight* weights;
  const std::int32_t* starts;
  std::int32_t* sums;
  Index count;   // of rows: at least one
  Index column;  // the panel's first
};

NNC_INLINE std::int32_t wrapping_sum(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) + static_cast<std::uint32_t>(b));
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_BLOCK_H_
