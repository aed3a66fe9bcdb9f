#include "core/ops/slicing.h"

#include <bit>

#include "core/ops/indexing.h"
#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

// For the axes of x, from those after the first.
Shape after_batch(const Expr& x, const Shape& amounts, std::int64_t sign) {
  expect_rank_at_least(x, static_cast<int>(amounts.size()) + 1, "the input");
  Shape all(x.rank());
  for (std::size_t i = 0; i < amounts.size(); ++i) all[1 + i] = amounts[i] * sign;
  return all;
}

}  // namespace

Expr strided_slice(const Expr& x, const Shape& begin, const Shape& end, const Extents& strides,
                   const SliceMasks& masks) {
  constexpr int kMostEntries = 62;
  const int count = static_cast<int>(begin.size());
  expect_count(end.size(), count, "end");
  expect_count(strides.size(), count, "the strides");
  if (count > kMostEntries) invalid("a slice has {} entries", count);
  const auto bits_from = [&](std::int64_t mask, int first) {
    return std::popcount(static_cast<std::uint64_t>(mask & ((std::int64_t{1} << count) - 1)) >>
                         first);
  };
  if (bits_from(masks.ellipsis, 0) > 1) invalid("a slice can have one ellipsis");

  Expr y = x;
  for (int i = 0, axis = 0; i < count; ++i) {
    const auto has = [&](std::int64_t mask) { return (mask >> i & 1) != 0; };
    const Dim far = strides[i] > 0 ? INT64_MAX : -INT64_MAX;
    if (has(masks.ellipsis)) {
      axis = std::max(axis, y.rank() - (count - 1 - i - bits_from(masks.new_axis, i + 1)));
    } else if (has(masks.new_axis)) {
      y = unsqueeze(y, {axis++});
    } else if (has(masks.shrink)) {
      y = gather(y, y.builder().dim_scalar(has(masks.begin) ? 0 : begin[i]), axis);
    } else {
      y = slice_between(y, axis++, has(masks.begin) ? -far : begin[i],
                        has(masks.end) ? far : end[i], strides[i]);
    }
  }
  return y;
}

Expr slice_at(const Expr& x, const Expr& starts, const Shape& sizes) {
  Builder& builder = x.builder();
  expect_integer(starts, "the starts");
  expect_shape(starts, {x.rank()}, "the starts");
  expect_count(sizes.size(), x.rank(), "the sizes");
  Expr y = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr start = cast(element(starts, 0, axis), DType::int64);
    if (builder.known_dims(start) || sizes[axis] == -1) {
      const Dim first = single_dim(start, "a start");
      y = slice(y, axis, first, sizes[axis] == -1 ? x.dim(axis) - first : sizes[axis]);
      continue;
    }
    builder.require(both(0 <= start, start <= builder.dim_scalar(x.dim(axis) - sizes[axis])),
                    Fault::bad_index, "the slice lies outside its tensor");
    if (sizes[axis] != x.dim(axis)) y = gather(y, builder.iota(sizes[axis]) + start, axis);
  }
  return y;
}

// The axes after the last that the update does not span are written whole.
Expr update_slice(const Expr& x, const Expr& update, const Expr& starts) {
  Builder& builder = x.builder();
  expect_rank(update, x.rank(), "the update");
  expect_integer(starts, "the starts");
  expect_shape(starts, {x.rank()}, "the starts");
  int depth = x.rank();
  while (depth > 0 && update.dim(depth - 1) == x.dim(depth - 1)) --depth;
  if (depth == 0) return update;
  Exprs coordinates;
  for (int axis = 0; axis < depth; ++axis) {
    builder.require_at_least(x.dim(axis), update.dim(axis), "a dimension of the operand");
    const Expr start =
        binary(Fn::Min, unary(Fn::Relu, cast(element(starts, 0, axis), DType::int64)),
               builder.dim_scalar(x.dim(axis) - update.dim(axis)));
    coordinates.push_back(expand(iota_along(builder, update.dim(axis), axis, depth) + start,
                                 subshape(update.shape(), 0, depth)));
  }
  return scatter_nd(x, stack(coordinates, depth), update);
}

Expr batched_gather(const Expr& x, const Expr& indices, std::int64_t axis,
                    std::int64_t batch_axes) {
  if (batch_axes < 0) batch_axes += indices.rank();
  if (batch_axes == 0) return gather(x, indices, axis);
  const int along = x.axis(axis);
  if (batch_axes < 0 || batch_axes > along || batch_axes > indices.rank()) {
    invalid("batch_dims is {}, but the axis is {} and the indices are {}", batch_axes, along,
            indices.type());
  }
  Expr y = gather_nd(move_axis(x, along, batch_axes), unsqueeze(indices, {-1}), batch_axes);
  for (std::int64_t i = batch_axes; i < along; ++i)
    y = move_axis(y, indices.rank() + i - batch_axes, i);
  return y;
}

Expr pad_symmetric(Expr x, const Shape& begin, const Shape& end) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (begin.at(axis) == 0 && end.at(axis) == 0) continue;
    const Expr mirror = reverse(x, axis);
    x = concat({slice(mirror, axis, x.dim(axis) - begin[axis], begin[axis]), x,
                slice(mirror, axis, 0, end[axis])},
               axis);
  }
  return x;
}

Expr space_to_batch(const Expr& x, const Extents& block, const Shape& pads_begin,
                    const Shape& pads_end, const Expr& value) {
  const Expr padded = pad(x, after_batch(x, pads_begin, 1), after_batch(x, pads_end, 1), value);
  const int axes = static_cast<int>(block.size());
  Shape split{x.dim(0)}, merged = padded.shape();
  for (int i = 0; i < axes; ++i) {
    merged[0] *= positive(block[i], "the block");
    merged[1 + i] = merged[1 + i] / block[i];
    split.insert(split.end(), {merged[1 + i], block[i]});
  }
  Expr y = reshape(padded, joined(split, subshape(merged, 1 + axes, x.rank())));
  for (int i = 0; i < axes; ++i) y = move_axis(y, 2 + 2 * i, i);
  return reshape(y, merged);
}

Expr batch_to_space(const Expr& x, const Extents& block, const Shape& crops_begin,
                    const Shape& crops_end) {
  const Shape begin = after_batch(x, crops_begin, -1), end = after_batch(x, crops_end, -1);
  const int axes = static_cast<int>(block.size());
  Shape merged = x.shape();
  for (int i = 0; i < axes; ++i) merged[1 + i] *= positive(block[i], "the block");
  merged[0] = merged[0] / product(block);
  Expr y =
      reshape(x, joined(joined(to_shape(block), {merged[0]}), subshape(x.shape(), 1, x.rank())));
  for (int i = axes - 1; i >= 0; --i) y = move_axis(y, i, 2 + 2 * i);
  return pad(reshape(y, merged), begin, end);
}

}  // namespace nnc::ops
