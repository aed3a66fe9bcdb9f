#include "core/ops/reduction.h"

#include <algorithm>
#include <limits>

#include "core/ops/movement.h"

namespace nnc::ops {

Expr l1_norm(const Expr& x, const Extents& axes) {
  return reduce_by<Fn::Sum>(unary(Fn::Abs, x), axes);
}

Expr l2_norm(const Expr& x, const Extents& axes) {
  return unary(Fn::Sqrt, sum_square(as_float(x), axes));
}

Expr sum_square(const Expr& x, const Extents& axes) {
  return reduce_by<Fn::Sum>(widened(x) * widened(x), axes);
}

Expr log_sum(const Expr& x, const Extents& axes) {
  return unary(Fn::Log, reduce_by<Fn::Sum>(as_float(x), axes));
}

Expr log_sum_exp(const Expr& x, const Extents& axes) {
  const Expr largest = reduce_by<Fn::Max>(as_float(x), axes);
  const Expr finite = unary(Fn::Abs, largest) < std::numeric_limits<double>::infinity();
  const Expr shift = select(finite, largest, scalar_like(largest, 0));
  return log_sum(unary(Fn::Exp, as_float(x) - shift), axes) + shift;
}

Expr reduction(const Expr& x, Reduction formula, Extents axes, bool keep_axes) {
  for (std::int64_t& axis : axes) axis = x.axis(axis);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const Expr y = cast(formula(x, axes), x.dtype());
  return keep_axes ? y : squeeze(y, axes);
}

Expr arg_reduce(const Expr& x, Fn function, std::int64_t axis, bool keep_axis, bool last) {
  const Expr y = x.builder().emit(ArgReduce{function, x.axis(axis), last}, {x});
  return keep_axis ? y : squeeze(y, {axis});
}

Expr cumulative(Expr x, Fn function, std::int64_t axis, bool exclusive, bool backward) {
  if (backward)
    return reverse(cumulative(reverse(x, axis), function, axis, exclusive, false), axis);
  if (exclusive) {
    const Expr shifted = pad_axis(x, axis, 1, 0, scalar_like(x, function == Fn::Prod));
    x = slice(shifted, axis, 0, x.dim(axis));
  }
  return x.builder().emit(Cumulative{function, x.axis(axis)}, {x});
}

Expr softmax(const Expr& x, std::int64_t axis) {
  return x.builder().emit(Softmax{x.axis(axis), false}, {x});
}

Expr log_softmax(const Expr& x, std::int64_t axis) {
  return x.builder().emit(Softmax{x.axis(axis), true}, {x});
}

Expr hardmax(const Expr& x, std::int64_t axis) {
  const Expr positions = iota_along(x.builder(), x.dim(axis), x.axis(axis), x.rank());
  if (x.size() == 0) return x;
  return cast(binary(Fn::Equal, positions, arg_reduce(x, Fn::Max, axis, true)), x.dtype());
}

Expr along_merged_axes(const Expr& x, std::int64_t axis,
                       Expr (*formula)(const Expr&, std::int64_t)) {
  const int first = x.axis(axis);
  const Shape rows = joined(subshape(x.shape(), 0, first), {size_of_axes(x, first, x.rank())});
  return reshape(formula(reshape(x, rows), first), x.shape());
}

}  // namespace nnc::ops
