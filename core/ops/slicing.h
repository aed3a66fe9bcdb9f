// Slices, pads and blocks as TensorFlow's operators have them.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// Bit i is about entry i of a strided slice.
struct SliceMasks {
  std::int64_t begin = 0, end = 0;  // that bound is left open
  std::int64_t ellipsis = 0;        // it stands for all the axes that no entry names
  std::int64_t new_axis = 0;
  std::int64_t shrink = 0;  // it is one index, and its axis is dropped
};
// As NumPy's x[begin:end:stride, ...].
Expr strided_slice(const Expr& x, const Shape& begin, const Shape& end, const Extents& strides,
                   const SliceMasks& masks);

// In these two, `starts` has an element for each axis, and may be known only at run time.
// A size of -1 goes to the end.
Expr slice_at(const Expr& x, const Expr& starts, const Shape& sizes);
// x with `update` written into it. The starts are moved so that it fits.
Expr update_slice(const Expr& x, const Expr& update, const Expr& starts);

// A gather for each position along the first `batch_axes` axes of both.
Expr batched_gather(const Expr& x, const Expr& indices, std::int64_t axis, std::int64_t batch_axes);

// Mirrors x with its edges, where Pad's `reflect` leaves those out.
Expr pad_symmetric(Expr x, const Shape& begin, const Shape& end);

// The lists are for the axes after the first. The place in a block varies slowest in the batch.
Expr space_to_batch(const Expr& x, const Extents& block, const Shape& pads_begin,
                    const Shape& pads_end, const Expr& value = {});
Expr batch_to_space(const Expr& x, const Extents& block, const Shape& crops_begin,
                    const Shape& crops_end);

}  // namespace nnc::ops
