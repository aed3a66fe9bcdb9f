// What the integer products of microcontrollers hand to a way of summing, and to their epilogue.
#ifndef NNC_KERNELS_MICRO_BLOCK_H_
#define NNC_KERNELS_MICRO_BLOCK_H_

#include "kernels/integer_epilogue.h"
#include "kernels/micro_layout.h"
#include "kernels/micro_rescaler.h"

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

// The sums of a block, and where their results go. Assembly loads the fields in this order.
struct BlockResults {
  const SumEpilogue& how;
  const std::int8_t* shifts;  // in place of the epilogue's
  const std::int32_t* sums;
  Index width;  // of a row of them
  void* out;
  const Index* places;
  Index rows;
  Index column;      // the first, as an element of `out`
  Index multiplier;  // the first, as an element of the epilogue's arrays
  Index columns;
};

using FinishBlock = void (*)(const BlockResults&);

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_BLOCK_H_
