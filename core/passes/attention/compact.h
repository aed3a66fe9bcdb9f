// Says a mask or a bias as a formula over the smallest tensors that it is made of.
#pragma once

#include "core/builder/expr.h"

namespace nnc::attending {

// What broadcasts to x, which in turn broadcasts to `shape`. Repetitions are left out, and other
// rearrangements are moved to the operands of elementwise ops. A constant of two values, with one
// run in each row, becomes a choice between them by comparisons of positions.
Expr compact(const Expr& x, const Shape& shape);

// All axes but the last two, and the size of the other two.
Shape heads_of(const Shape& shape);
bool keeps_matrices(const Shape& from, const Shape& to);

// Matrices that broadcast to the heads `from`, for when those are reshaped to `to`.
Expr regrouped(const Expr& x, const Shape& from, const Shape& to);

}  // namespace nnc::attending
