// Moving, picking and placing elements along several axes, or with parts left open.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// Keeps an axis whose extent is not 1. A symbolic one is taken to be 1, unless it `may_stay`.
Expr squeeze_where_possible(const Expr& x, const Extents& listed, bool may_stay);
// An empty order reverses the axes.
Expr transpose_or_reverse(const Expr& x, Extents order);
// A length of -1 is what the others leave.
Exprs split_with_rest(const Expr& x, std::int64_t axis, Shape lengths);
Expr slice_each(const Expr& x, const Extents& axes, const Shape& starts, const Shape& stops,
                const Extents& steps);
// Broadcasts x, whose own axes become the `axes` of the target.
Expr expand_along(const Expr& x, const Shape& target, const Extents& axes);
// The shorter of the shape and the repeats gets ones in front.
Expr tile_any_rank(const Expr& x, const Shape& repeats);
// Negative amounts crop what the positive ones have made. Without a mode it is symmetric.
Expr pad_then_crop(const Expr& x, const Shape& begin, const Shape& end, const Expr& fill,
                   std::optional<Pad::Mode> mode);
// A single shift holds for all axes.
Expr roll_each(const Expr& x, const Extents& axes, Extents shifts);
// Replaces the slices that `indices` name along an axis.
Expr scatter_slices(const Expr& x, const Expr& indices, Expr updates, int axis);
// As scatter_elements, but what x held at an updated place takes no part. Not for a mean.
Expr scatter_afresh(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                    Fn fn);
// The k extremes and their positions: in the order of the values, or else `by_index`.
Exprs top_elements(const Expr& x, std::int64_t axis, const Dim& k, bool largest, bool by_index);

}  // namespace nnc::ops
