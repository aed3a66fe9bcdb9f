// Reading and writing elements by index or by position. A `reduction` is Scatter's, or the Mean
// of an element and its updates, rounded down for integers.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// x[..., indices[i, j, k], ...] along `axis`, and its counterpart.
Expr gather_elements(const Expr& x, const Expr& indices, std::int64_t axis);
Expr scatter_elements(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                      Fn reduction = Fn::Identity);
// The last axis of `indices` holds coordinates for the axes of x after the batch's.
Expr gather_nd(const Expr& x, Expr indices, std::int64_t batch_axes = 0);
Expr scatter_nd(const Expr& x, const Expr& indices, const Expr& updates,
                Fn reduction = Fn::Identity);
// Writes each row of `update` into that row of `cache`, along `axis` from its place in `starts`?.
Expr update_rows(const Expr& cache, const Expr& update, const Expr& starts, std::int64_t axis,
                 bool circular);

// A new axis of `depth`, which is `on` at each index. A negative index counts `from_end`, or
// nowhere.
Expr one_hot(Expr indices, const Expr& on, const Expr& off, const Dim& depth, std::int64_t axis,
             bool from_end = false);
// Zeros what lies below, or else above, the `diagonal`? of x [..., rows, columns].
Expr triangle(const Expr& x, Expr diagonal, bool upper);

}  // namespace nnc::ops
