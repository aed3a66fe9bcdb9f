// Operators whose result has a size that depends on the data. That size is a symbol named after
// the operator, and memory is reserved for its bound, which `--dim` can lower.
#include <algorithm>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Expr flattened(const Expr& x) { return reshape(x, {x.size()}); }

// The positions that a Pick chose, of which there are at most `bound`.
Expr chosen(const Exprs& pick, const std::string& symbol, const Dim& bound) {
  const std::int64_t most = std::min(bound.range().max, Range::kUnbounded);
  const Dim count = most == 0 ? 0 : pick[0].builder().measure(pick[1], symbol, {0, most});
  return slice(pick[0], 0, 0, count);
}

Expr true_positions(const Expr& mask, const std::string& symbol) {
  return chosen(mask.builder().emit_all(Pick{Pick::Rule::nonzero}, {mask}), symbol, mask.size());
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

Translation import_non_zero(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    const Expr positions = true_positions(cast(in[0], DType::boolean), "NonZero");
    if (in[0].rank() == 0) return builder.full(DType::int64, {0, positions.dim(0)}, 0);
    return stack(coordinates_of(positions, in[0].shape()), 0);
  };
}

Translation import_compress(NodeReader& node) {
  const auto axis = node.find<std::int64_t>("axis");
  return [=](const Exprs& in) {
    expect_rank(in[1], 1, "the condition");
    const Expr x = axis ? in[0] : flattened(in[0]);
    const Expr mask = slice(in[1], 0, 0, min(in[1].dim(0), x.dim(axis.value_or(0))));
    return gather(x, true_positions(mask, "Compress"), axis.value_or(0));
  };
}

Translation import_unique(NodeReader& node) {
  const auto given_axis = node.find<std::int64_t>("axis");
  const bool sorted = node.flag("sorted", true);
  return [=](Builder& builder, const Exprs& in) {
    const Expr x = given_axis ? in[0] : flattened(in[0]);
    const int axis = x.axis(given_axis.value_or(0));
    const Expr slices = move_axis(x, axis, 0);
    const Expr rows =
        reshape(slices, {x.dim(axis), product(subshape(slices.shape(), 1, x.rank()))});
    const Exprs pick = builder.emit_all(Pick{Pick::Rule::distinct}, {rows});
    Expr firsts = chosen(pick, "Unique", rows.dim(0));
    Expr groups = pick[2];

    const Dim count = firsts.dim(0);
    const auto add_up = [&](const Expr& places, const Expr& amounts) {
      return builder.emit(Scatter{Fn::Sum}, {builder.full(DType::int64, {count}, 0),
                                             unsqueeze(places, {1}), amounts});
    };
    if (!sorted) {
      const Exprs by_position = builder.emit_all(TopK{0, count, false}, {firsts});
      firsts = by_position[0];
      groups = gather(add_up(by_position[1], builder.iota(count)), groups, 0);
    }
    return Exprs{gather(x, firsts, axis), firsts, groups,
                 add_up(groups, builder.full(DType::int64, groups.shape(), 1))};
  };
}

// Boxes [..., 4] as their low corner and their high one.
Expr box_corners(const Expr& boxes, bool centered) {
  const Expr a = slice(boxes, -1, 0, 2);
  const Expr b = slice(boxes, -1, 2, 2);
  if (centered) return concat({a - b * 0.5, a + b * 0.5}, -1);
  return concat({binary(Fn::Min, a, b), binary(Fn::Max, a, b)}, -1);
}

Translation import_non_max_suppression(NodeReader& node) {
  const bool centered = node.flag("center_point_box");
  return [=](Builder& builder, const Exprs& in) {
    const Expr& scores = in[1];
    expect_rank(scores, 3, "the scores");
    expect_shape(in[0], {scores.dim(0), scores.dim(2), 4}, "the boxes");
    const Expr limit = in[2] ? in[2] : builder.scalar(DType::int64, 0);
    const Expr overlap = in[3] ? in[3] : builder.scalar(DType::float32, 0);
    const Exprs pick =
        builder.emit_all(Pick{Pick::Rule::best_boxes},
                         {scores, box_corners(in[0], centered), limit, overlap, in[4]});

    std::int64_t per_class = scores.dim(2).range().max;
    if (const auto known = builder.known_dims(limit)) {
      per_class = std::clamp<std::int64_t>(known->at(0).range().max, 0, per_class);
    }
    const Expr kept = chosen(pick, "NonMaxSuppression", scores.dim(0) * scores.dim(1) * per_class);
    return stack(coordinates_of(kept, scores.shape()), 1);
  };
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", 9, {2, 2}, 1, import_compress},
    {"NonMaxSuppression", 10, {2, 5}, 1, import_non_max_suppression},
    {"NonZero", 9, {1, 1}, 1, import_non_zero},
    {"Unique", 11, {1, 1}, 4, import_unique},
};

}  // namespace

OperatorTable selection_operators() { return kSelectionOperators; }

}  // namespace nnc::importer
