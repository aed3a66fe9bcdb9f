#include "core/ops/rotary.h"

#include "core/ops/movement.h"

namespace nnc::ops {

Expr rotate_by_position(const Expr& x, const Expr& positions, const Expr& cosines,
                        const Expr& sines, bool interleaved) {
  Builder& builder = x.builder();
  expect_float(x, "the input");
  expect_rank(cosines, 2, "the table of cosines");
  expect_shape(sines, cosines.shape(), "the table of sines");
  expect_integer(positions, "the positions");
  expect_rank(positions, 2, "the positions");
  builder.require_equal(positions.dim(1), x.dim(2), "the number of positions");
  builder.require(scalar_like(positions, 0) <= positions, Fault::bad_index,
                  "a position is negative");
  const Dim& pairs = cosines.dim(1);
  const Dim turned = 2 * pairs;
  builder.require_at_least(x.dim(3), turned, "the size of a head");

  // The two of a pair get an axis of their own. The factors are the same for every layer.
  const int axis = interleaved ? 4 : 3;
  const Expr wide = widened(x);
  const Expr rows = expect_broadcast_to(positions, {x.dim(0), x.dim(2)}, "the positions");
  const auto look_up = [&](const Expr& table) {
    return unsqueeze(cast(gather(table, rows, 0), wide.dtype()), {1});
  };
  const Expr cosine = look_up(cosines), sine = look_up(sines);
  const Shape pair_axes = interleaved ? Shape{pairs, 2} : Shape{2, pairs};
  const Expr paired =
      reshape(slice(wide, 3, 0, turned), joined(subshape(x.shape(), 0, 3), pair_axes));
  const Expr sum =
      paired * stack({cosine, cosine}, axis) + reverse(paired, axis) * stack({-sine, sine}, axis);
  const Expr y = cast(merge_axes(sum, 3, 5), x.dtype());
  return x.dim(3) == turned ? y : concat({y, slice(x, 3, turned, x.dim(3) - turned)}, 3);
}

Expr counting_from(const Expr& firsts, const Dim& count) {
  expect_integer(firsts, "the first position");
  return reshape(cast(firsts, DType::int64), {firsts.size(), 1}) + firsts.builder().iota(count);
}

}  // namespace nnc::ops
