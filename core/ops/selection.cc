#include "core/ops/selection.h"

#include <algorithm>

#include "core/ops/strings.h"

namespace nnc::ops {
namespace {

// The positions that a Pick chose, of which there are at most `bound`.
Expr chosen(const Exprs& pick, const std::string& symbol, const Dim& bound) {
  const std::int64_t most = std::min(bound.range().max, Range::kUnbounded);
  const Dim count = most == 0 ? 0 : pick[0].builder().measure(pick[1], symbol, {0, most});
  return slice(pick[0], 0, 0, count);
}

// One coordinate for each axis of `shape`.
Exprs coordinates_of(Expr position, const Shape& shape) {
  Exprs coordinates(shape.size());
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Expr length = position.builder().dim_scalar(max(shape[axis], 1));
    coordinates[axis] = binary(Fn::Mod, position, length);
    position = position / length;
  }
  coordinates[0] = position;
  return coordinates;
}

// Boxes [..., 4] as their low corner and their high one.
Expr box_corners(const Expr& boxes, bool centered) {
  const Expr a = slice(boxes, -1, 0, 2);
  const Expr b = slice(boxes, -1, 2, 2);
  if (centered) return concat({a - b * 0.5, a + b * 0.5}, -1);
  return concat({binary(Fn::Min, a, b), binary(Fn::Max, a, b)}, -1);
}

}  // namespace

Expr true_positions(const Expr& mask, const std::string& symbol) {
  return chosen(mask.builder().emit_all(Pick{Pick::Rule::nonzero}, {mask}), symbol, mask.size());
}

Expr non_zero(const Expr& x) {
  const Expr positions = true_positions(cast(x, DType::boolean), "NonZero");
  if (x.rank() == 0) return x.builder().full(DType::int64, {0, positions.dim(0)}, 0);
  return stack(coordinates_of(positions, x.shape()), 0);
}

Expr compress(Expr x, const Expr& condition, std::optional<std::int64_t> axis) {
  expect_rank(condition, 1, "the condition");
  if (!axis) x = flattened(x);
  const Expr mask = slice(condition, 0, 0, min(condition.dim(0), x.dim(axis.value_or(0))));
  return gather(x, true_positions(mask, "Compress"), axis.value_or(0));
}

Exprs unique(Expr x, std::optional<std::int64_t> along, bool sorted) {
  Builder& builder = x.builder();
  if (!along) x = flattened(x);
  const int axis = x.axis(along.value_or(0));
  const Expr slices = move_axis(x.dtype() == DType::string ? string_ranks(x) : x, axis, 0);
  const Expr rows = reshape(slices, {x.dim(axis), size_of_axes(slices, 1, x.rank())});
  const Exprs pick = builder.emit_all(Pick{Pick::Rule::distinct}, {rows});
  Expr firsts = chosen(pick, "Unique", rows.dim(0));
  Expr groups = pick[2];

  const Dim count = firsts.dim(0);
  const auto add_up = [&](const Expr& places, const Expr& amounts) {
    return builder.emit(Scatter{Fn::Sum},
                        {builder.full(DType::int64, {count}, 0), unsqueeze(places, {1}), amounts});
  };
  if (!sorted) {
    const Exprs by_position = builder.emit_all(TopK{0, count, false}, {firsts});
    firsts = by_position[0];
    groups = gather(add_up(by_position[1], builder.iota(count)), groups, 0);
  }
  return {gather(x, firsts, axis), firsts, groups,
          add_up(groups, builder.full(DType::int64, groups.shape(), 1))};
}

Expr non_max_suppression(const Expr& boxes, const Expr& scores, Expr limit, Expr overlap,
                         const Expr& threshold, bool centered) {
  Builder& builder = boxes.builder();
  expect_rank(scores, 3, "the scores");
  expect_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes");
  if (!limit) limit = builder.scalar(DType::int64, 0);
  if (!overlap) overlap = builder.scalar(DType::float32, 0);
  const Exprs pick =
      builder.emit_all(Pick{Pick::Rule::best_boxes},
                       {scores, box_corners(boxes, centered), limit, overlap, threshold});

  std::int64_t per_class = scores.dim(2).range().max;
  if (const auto known = builder.known_dims(limit)) {
    per_class = std::clamp<std::int64_t>(known->at(0).range().max, 0, per_class);
  }
  const Expr kept = chosen(pick, "NonMaxSuppression", scores.dim(0) * scores.dim(1) * per_class);
  return stack(coordinates_of(kept, scores.shape()), 1);
}

}  // namespace nnc::ops
