// Changing shapes, and moving, repeating, cutting and padding elements in regular patterns.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// With shorthands: -1 is whatever is left, and 0 copies a dimension of x if `zero_copies`.
Expr reshape_to(const Expr& x, const Shape& given, bool zero_copies);
Expr squeeze_all(const Expr& x);                      // drops every axis of extent 1
Expr merge_axes(const Expr& x, int first, int last);  // [first, last) become one

// Consecutive parts of these sizes, which must add up to the whole axis.
Exprs split(const Expr& x, std::int64_t axis, const Shape& sizes);
Exprs split_evenly(const Expr& x, std::int64_t axis, std::int64_t count);
// x[from:to:step] along an axis. Negative bounds count from the end, and all are clamped.
Expr slice_between(const Expr& x, std::int64_t axis, const Dim& from, const Dim& to,
                   std::int64_t step = 1);
Expr pad_axis(const Expr& x, std::int64_t axis, const Dim& begin, const Dim& end,
              const Expr& value = {});
// With a constant. A negative amount crops, and may reach into what the other side adds.
Expr pad_or_crop(const Expr& x, Shape begin, Shape end, const Expr& value = {});

Expr tile(const Expr& x, const Shape& repeats);
// Element i of an axis moves to i + shift, and around its end.
Expr roll(const Expr& x, std::int64_t axis, std::int64_t shift);
// Cuts an axis into groups, and takes an element of each in turn.
Expr shuffle_groups(const Expr& x, std::int64_t axis, std::int64_t groups);
// x is [N, C, H, W]. With `blocks_first`, the place in a block varies slowest among the channels.
Expr depth_to_space(const Expr& x, const Dim& block, bool blocks_first);
Expr space_to_depth(const Expr& x, const Dim& block, bool blocks_first = true);
// Reverses the first lengths[b] steps of row b.
Expr reverse_sequences(const Expr& x, const Expr& lengths, std::int64_t time_axis,
                       std::int64_t batch_axis);

// start, start + delta, ... up to `limit`, which it leaves out. Each has one element.
Expr range(Expr start, const Expr& limit, Expr delta);

}  // namespace nnc::ops
