// Shapes, and moving elements. Images are [N, H, W, C].
#include "core/ops/movement.h"

#include "core/ops/indexing.h"
#include "core/ops/selection.h"
#include "core/ops/slicing.h"
#include "importers/tflite/operator.h"

namespace nnc::tflite {
namespace {

// ---- Shapes

Expr as_result(const Operation& op, const Expr& values) { return cast(values, op.result().dtype); }

Expr shape_of(const Operation& op, const schema::ShapeOptions&) {
  return as_result(op, op.builder.dim_vector(op[0].shape()));
}

Expr rank_of(const Operation& op) { return as_result(op, op.builder.dim_scalar(op[0].rank())); }

Expr broadcast_shapes(const Operation& op) {
  return as_result(op, op.builder.dim_vector(op.builder.broadcast(op.dims(0), op.dims(1))));
}

// Old converters give the shape as an option, and write a scalar's as [0].
Expr reshape_as_given(const Operation& op, const schema::ReshapeOptions& o) {
  if (op[1] && op[1].rank() == 1) return ops::reshape_to(op[0], op.dims(1), false);
  const Extents shape = integers(o.new_shape());
  return ops::reshape_to(op[0], shape == Extents{0} ? Shape() : to_shape(shape), false);
}

Expr drop_axes(const Operation& op, const schema::SqueezeOptions& o) {
  const Extents axes = integers(o.squeeze_dims());
  return axes.empty() ? ops::squeeze_all(op[0]) : squeeze(op[0], axes);
}

Expr add_axis(const Operation& op) { return unsqueeze(op[0], {op.integer(1)}); }
Expr permute(const Operation& op) { return transpose(op[0], op.integers(1)); }
Expr pass_on(const Operation& op) { return op[0]; }

// ---- Making and repeating

Expr fill(const Operation& op) { return expand(ops::as_scalar(op[1], "the value"), op.dims(0)); }
Expr zeros_like(const Operation& op) { return op.builder.full(op[0].dtype(), op[0].shape(), 0); }
Expr broadcast_to(const Operation& op) { return expand(op[0], op.dims(1)); }
Expr repeat(const Operation& op) { return ops::tile(op[0], op.dims(1)); }
Expr count_up(const Operation& op) { return ops::range(op[0], op[1], op[2]); }

Expr one_hot(const Operation& op, const schema::OneHotOptions& o) {
  return ops::one_hot(op[0], ops::as_scalar(op[2], "on_value"), ops::as_scalar(op[3], "off_value"),
                      ops::single_dim(op[1], "the depth"), o.axis());
}

// ---- Joining and cutting

Exprs parts_as_result(const Operation& op) {
  Exprs parts(op.inputs.size());
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = any::in_scale_of(op.stored(i), op.result());
  return parts;
}

Expr join(const Operation& op, const schema::ConcatenationOptions& o) {
  if (o.fused_activation_function() != schema::ActivationFunctionType::NONE) {
    unsupported("a fused activation is not supported");
  }
  return concat(parts_as_result(op), o.axis());
}

Expr pack(const Operation& op, const schema::PackOptions& o) {
  ops::expect_count(op.inputs.size(), o.values_count(), "the list of inputs");
  return stack(parts_as_result(op), o.axis());
}

Exprs unpack(const Operation& op, const schema::UnpackOptions& o) {
  ops::expect_count(op.output_tensors.size(), o.num(), "the list of outputs");
  Exprs parts = ops::split(op[0], o.axis(), Shape(o.num(), 1));
  for (Expr& part : parts) part = squeeze(part, {o.axis()});
  return parts;
}

Exprs split_evenly(const Operation& op, const schema::SplitOptions& o) {
  ops::expect_count(op.output_tensors.size(), o.num_splits(), "the list of outputs");
  return ops::split_evenly(op[1], op.integer(0), o.num_splits());
}

// A size of -1 takes what is left.
Exprs split_by_sizes(const Operation& op, const schema::SplitVOptions& o) {
  const std::int64_t axis = op.integer(2);
  Shape sizes = op.dims(1);
  ops::expect_count(sizes.size(), o.num_splits(), "the sizes");
  Dim left = op[0].dim(axis);
  for (const Dim& size : sizes) left -= size;
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end()) *open += left;
  return ops::split(op[0], axis, sizes);
}

Expr cut(const Operation& op) { return ops::slice_at(op[0], op[1], op.dims(2)); }
Expr update_slice(const Operation& op) { return ops::update_slice(op[0], op[1], op[2]); }

Expr strided_slice(const Operation& op, const schema::StridedSliceOptions& o) {
  const Shape begin = op.dims(1);
  Shape end = op.dims(2);
  ops::expect_count(end.size(), begin.size(), "end");
  for (std::size_t i = 0; o.offset() && i < end.size(); ++i) end[i] += begin[i];
  return ops::strided_slice(
      op[0], begin, end, op.integers(3),
      {o.begin_mask(), o.end_mask(), o.ellipsis_mask(), o.new_axis_mask(), o.shrink_axis_mask()});
}

Expr reverse_axes(const Operation& op) {
  Expr x = op[0];
  for (const std::int64_t axis : ops::normalize_axes(op.integers(1), x.rank()))
    x = reverse(x, axis);
  return x;
}

Expr reverse_sequences(const Operation& op, const schema::ReverseSequenceOptions& o) {
  ops::expect_integer(op[1], "the lengths");
  return ops::reverse_sequences(op[0], cast(op[1], DType::int64), o.seq_dim(), o.batch_dim());
}

// ---- Padding and blocks

// The two columns of an input [axes, 2].
std::pair<Shape, Shape> margins(const Operation& op, std::size_t input, std::size_t axes) {
  const Shape pairs = op.dims(input);
  ops::expect_count(pairs.size(), 2 * axes, "the paddings");
  std::pair<Shape, Shape> sides;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    op.builder.require_at_least(pairs[i], 0, "each padding");
    (i % 2 == 0 ? sides.first : sides.second).push_back(pairs[i]);
  }
  return sides;
}

Expr pad_constant(const Operation& op) {
  const auto [begin, end] = margins(op, 1, op[0].rank());
  return pad(op[0], begin, end, op[2] ? ops::as_scalar(op[2], "the value") : op.stored().zero());
}

Expr pad_mirrored(const Operation& op, const schema::MirrorPadOptions& o) {
  using enum schema::MirrorPadMode;
  const auto [begin, end] = margins(op, 1, op[0].rank());
  if (o.mode() == SYMMETRIC) return ops::pad_symmetric(op[0], begin, end);
  if (o.mode() != REFLECT) unsupported("the mode {} is unknown", static_cast<int>(o.mode()));
  return pad(op[0], begin, end, {}, Pad::Mode::reflect);
}

Expr space_to_batch(const Operation& op) {
  const Extents block = op.integers(1);
  const auto [begin, end] = margins(op, 2, block.size());
  return ops::space_to_batch(op[0], block, begin, end, op.stored().zero());
}

Expr batch_to_space(const Operation& op) {
  const Extents block = op.integers(1);
  const auto [begin, end] = margins(op, 2, block.size());
  return ops::batch_to_space(op[0], block, begin, end);
}

Expr space_to_depth(const Operation& op, const schema::SpaceToDepthOptions& o) {
  const std::int64_t block = ops::positive(o.block_size(), "block_size");
  return move_axis(ops::space_to_depth(move_axis(op[0], -1, 1), block), 1, -1);
}

Expr depth_to_space(const Operation& op, const schema::DepthToSpaceOptions& o) {
  const std::int64_t block = ops::positive(o.block_size(), "block_size");
  return move_axis(ops::depth_to_space(move_axis(op[0], -1, 1), block, true), 1, -1);
}

// ---- Indexing

Expr gather_along(const Operation& op, const schema::GatherOptions& o) {
  return ops::batched_gather(op[0], op[1], o.axis(), o.batch_dims());
}

Expr gather_points(const Operation& op) { return ops::gather_nd(op[0], op[1]); }

Expr look_up_rows(const Operation& op) {
  return any::look_up_rows(op.stored(1), op[0], op.result());
}

Expr scatter_points(const Operation& op) {
  const Expr zeros = op.builder.full(op[1].dtype(), op.dims(2), 0);
  return ops::scatter_nd(zeros, op[0], op[1], op[1].dtype() == DType::boolean ? Fn::Max : Fn::Sum);
}

Expr sparse_to_dense(const Operation& op, const schema::SparseToDenseOptions&) {
  const Expr points = op[0].rank() == 2 ? op[0] : reshape(op[0], {op[0].size(), 1});
  const Expr others = expand(ops::as_scalar(op[3], "the default"), op.dims(1));
  return ops::scatter_nd(others, points, expand(op[2], {points.dim(0)}));
}

Expr choose(const Operation& op) { return select(op[0], op[1], op[2]); }

// A vector of conditions picks whole rows.
Expr choose_rows(const Operation& op) {
  const bool by_row = op[0].rank() == 1 && op[1].rank() > 1;
  return select(by_row ? unsqueeze(op[0], ops::axis_range(1, op[1].rank())) : op[0], op[1], op[2]);
}

Expr true_places(const Operation& op) { return transpose(ops::non_zero(op[0]), {1, 0}); }

}  // namespace

Operators movement_operators() {
  using enum schema::BuiltinOperator;
  using enum Integers;
  return {
      {BROADCAST_ARGS, {2, 2}, moved, broadcast_shapes},
      {DENSIFY, {1, 1}, moved, pass_on},
      {EXPAND_DIMS, {2, 2}, moved, add_axis},
      {RANK, {1, 1}, moved, rank_of},
      {RESHAPE, {1, 2}, moved, reshape_as_given},
      {SHAPE, {1, 1}, moved, shape_of},
      {SQUEEZE, {1, 1}, moved, drop_axes},
      {TRANSPOSE, {2, 2}, moved, permute},

      {BROADCAST_TO, {2, 2}, moved, broadcast_to},
      {FILL, {2, 2}, moved, fill},
      {ONE_HOT, {4, 4}, moved, one_hot},
      {RANGE, {3, 3}, moved, count_up},
      {TILE, {2, 2}, moved, repeat},
      {ZEROS_LIKE, {1, 1}, moved, zeros_like},

      {CONCATENATION, {1, Operator::kAny}, moved, join, "no fused activation"},
      {DYNAMIC_UPDATE_SLICE, {3, 3}, moved, update_slice},
      {PACK, {1, Operator::kAny}, moved, pack},
      {REVERSE_SEQUENCE, {2, 2}, moved, reverse_sequences},
      {REVERSE_V2, {2, 2}, moved, reverse_axes},
      {SLICE, {3, 3}, moved, cut},
      {SPLIT, {2, 2}, moved, split_evenly},
      {SPLIT_V, {3, 3}, moved, split_by_sizes},
      {STRIDED_SLICE, {4, 4}, moved, strided_slice},
      {UNPACK, {1, 1}, moved, unpack},

      {BATCH_TO_SPACE_ND, {3, 3}, moved, batch_to_space},
      {DEPTH_TO_SPACE, {1, 1}, moved, depth_to_space},
      {MIRROR_PAD, {2, 2}, moved, pad_mirrored},
      {PAD, {2, 3}, moved, pad_constant},
      {PADV2, {2, 3}, moved, pad_constant},
      {SPACE_TO_BATCH_ND, {3, 3}, moved, space_to_batch},
      {SPACE_TO_DEPTH, {1, 1}, moved, space_to_depth},

      {EMBEDDING_LOOKUP, {2, 2}, moved, look_up_rows},
      {GATHER, {2, 2}, moved, gather_along},
      {GATHER_ND, {2, 2}, moved, gather_points},
      {SCATTER_ND, {3, 3}, moved, scatter_points},
      {SELECT, {3, 3}, moved, choose_rows},
      {SELECT_V2, {3, 3}, moved, choose},
      {SPARSE_TO_DENSE, {4, 4}, moved, sparse_to_dense},
      {WHERE, {1, 1}, moved, true_places},
  };
}

}  // namespace nnc::tflite
