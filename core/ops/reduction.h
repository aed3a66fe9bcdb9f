// Reductions over axes, and other functions of the elements along one.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// These keep their axes, and over none of them they sum nothing. They compute in a wider type.
using Reduction = Expr (*)(const Expr& x, const Extents& axes);
template <Fn kFunction>
Expr reduce_by(const Expr& x, const Extents& axes) {
  return axes.empty() ? x : reduce(kFunction, x, axes);
}
Expr l1_norm(const Expr& x, const Extents& axes);
Expr l2_norm(const Expr& x, const Extents& axes);
Expr sum_square(const Expr& x, const Extents& axes);
Expr log_sum(const Expr& x, const Extents& axes);
Expr log_sum_exp(const Expr& x, const Extents& axes);

// One of those, in the type of x. An axis may be listed twice.
Expr reduction(const Expr& x, Reduction formula, Extents axes, bool keep_axes);
// The int64 position of the first, or `last`, Max or Min.
Expr arg_reduce(const Expr& x, Fn function, std::int64_t axis, bool keep_axis, bool last = false);
// The running Sum or Prod. An `exclusive` one leaves each element out of its own result.
Expr cumulative(Expr x, Fn function, std::int64_t axis, bool exclusive, bool backward);

Expr softmax(const Expr& x, std::int64_t axis);
Expr log_softmax(const Expr& x, std::int64_t axis);
Expr hardmax(const Expr& x, std::int64_t axis);
// One of those three, along all the axes from `axis` on as if they were one.
Expr along_merged_axes(const Expr& x, std::int64_t axis,
                       Expr (*formula)(const Expr&, std::int64_t));

}  // namespace nnc::ops
