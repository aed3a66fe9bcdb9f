#include "core/ops/rearranging.h"

#include <algorithm>
#include <set>

#include "core/ops/indexing.h"
#include "core/ops/movement.h"
#include "core/ops/selection.h"
#include "core/ops/slicing.h"

namespace nnc::ops {

Expr squeeze_where_possible(const Expr& x, const Extents& listed, bool may_stay) {
  if (listed.empty()) return squeeze_all(x);
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : listed) {
    const Dim& extent = x.dim(axis);
    if (extent.range().contains(1) && (!may_stay || extent.value() == 1)) axes.insert(x.axis(axis));
  }
  return squeeze(x, {axes.begin(), axes.end()});
}

Expr transpose_or_reverse(const Expr& x, Extents order) {
  if (order.empty()) {
    order = axis_range(0, x.rank());
    std::ranges::reverse(order);
  }
  return transpose(x, order);
}

Exprs split_with_rest(const Expr& x, std::int64_t axis, Shape lengths) {
  Dim left = x.dim(axis);
  for (const Dim& length : lengths) left -= length;
  if (const auto open = std::ranges::find(lengths, Dim(-1)); open != lengths.end()) *open += left;
  return split(x, axis, lengths);
}

Expr slice_each(const Expr& x, const Extents& axes, const Shape& starts, const Shape& stops,
                const Extents& steps) {
  for (const std::size_t count : {starts.size(), stops.size(), steps.size()})
    expect_count(count, axes.size(), "each of start, stop and step");
  Expr y = x;
  for (std::size_t i = 0; i < axes.size(); ++i)
    y = slice_between(y, axes[i], starts[i], stops[i], steps[i]);
  return y;
}

Expr expand_along(const Expr& x, const Shape& target, const Extents& axes) {
  Shape spread(target.size(), 1);
  for (int i = 0; i < x.rank(); ++i) spread[axes[i]] = x.dim(i);
  return expand(reshape(x, spread), target);
}

Expr tile_any_rank(const Expr& x, const Shape& repeats) {
  const std::size_t rank = std::max(repeats.size(), x.shape().size());
  const auto filled = [&](const Shape& shape) {
    return joined(Shape(rank - shape.size(), 1), shape);
  };
  return tile(reshape(x, filled(x.shape())), filled(repeats));
}

Expr pad_then_crop(const Expr& x, const Shape& begin, const Shape& end, const Expr& fill,
                   std::optional<Pad::Mode> mode) {
  Shape added[] = {begin, end}, cropped[2];
  for (const int side : {0, 1}) {
    expect_count(added[side].size(), x.rank(), "each list of pads");
    for (Dim& amount : added[side]) {
      cropped[side].push_back(min(amount, 0));
      amount = max(amount, 0);
    }
  }
  const Expr value = mode == Pad::Mode::constant ? as_scalar(fill, "the value") : Expr();
  return pad(mode ? pad(x, added[0], added[1], value, *mode) : pad_symmetric(x, added[0], added[1]),
             cropped[0], cropped[1]);
}

Expr roll_each(const Expr& x, const Extents& axes, Extents shifts) {
  if (shifts.size() == 1) shifts = Extents(axes.size(), shifts[0]);
  expect_count(shifts.size(), axes.size(), "the shift");
  x.builder().context().count_nodes(std::ssize(axes));
  Expr y = x;
  for (std::size_t i = 0; i < axes.size(); ++i) y = roll(y, axes[i], shifts[i]);
  return y;
}

Expr scatter_slices(const Expr& x, const Expr& indices, Expr updates, int axis) {
  for (int i = 0; i < indices.rank(); ++i) updates = move_axis(updates, axis + i, i);
  return move_axis(scatter_nd(move_axis(x, axis, 0), unsqueeze(indices, {-1}), updates), 0, axis);
}

Expr scatter_afresh(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                    Fn fn) {
  // Those places first get what leaves the updates unchanged.
  const Expr neutral = fn == Fn::Min || fn == Fn::Max
                           ? updates
                           : x.builder().full(x.dtype(), updates.shape(), fn == Fn::Prod ? 1 : 0);
  return scatter_elements(scatter_elements(x, indices, neutral, axis), indices, updates, axis, fn);
}

Exprs top_elements(const Expr& x, std::int64_t axis, const Dim& k, bool largest, bool by_index) {
  const TopK op{x.axis(axis), min(k, x.dim(axis)), largest};
  Exprs top = x.builder().emit_all(op, {x});
  if (by_index) {
    top[1] = x.builder().emit(TopK{op.axis, op.k, false}, {top[1]});
    top[0] = gather_elements(x, top[1], axis);
  }
  return top;
}

}  // namespace nnc::ops
