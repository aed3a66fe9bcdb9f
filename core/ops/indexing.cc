#include "core/ops/indexing.h"

namespace nnc::ops {
namespace {

Expr int64_indices(const Expr& indices) {
  expect_integer(indices, "indices");
  return cast(indices, DType::int64);
}

Expr scatter_mean(const Expr& x, const Expr& indices, const Expr& updates) {
  if (x.dtype() == DType::boolean) invalid("booleans have no mean");
  const DType wide = is_float(x.dtype())          ? DType::float64
                     : x.dtype() == DType::uint64 ? DType::uint64
                                                  : DType::int64;
  const auto ones = [&](const Expr& like) { return x.builder().full(wide, like.shape(), 1); };
  const auto sum = [&](const Expr& own, const Expr& others) {
    return scatter_nd(own, indices, others, Fn::Sum);
  };
  const Expr count = sum(ones(x), ones(updates));
  const Expr total = sum(cast(x, wide), cast(updates, wide));
  return cast((is_float(wide) ? total : total - binary(Fn::Mod, total, count)) / count, x.dtype());
}

// x with the axes on each side of `axis` merged, and the coordinates of `indices` in it.
struct ElementAddresses {
  Expr x;
  Expr coordinates;
  int depth;
};

ElementAddresses address_elements(const Expr& x, const Expr& indices, int axis) {
  Builder& builder = x.builder();
  expect_integer(indices, "indices");
  expect_rank(indices, x.rank(), "indices");
  Shape merged;
  Exprs coordinates;
  const auto merge = [&](int first, int last) {
    Expr position = builder.dim_scalar(0);
    for (int i = first; i < last; ++i) {
      builder.require_at_least(x.dim(i), indices.dim(i), "a dimension of the data");
      position = position * builder.dim_scalar(x.dim(i)) +
                 iota_along(builder, indices.dim(i), i, x.rank());
    }
    const Dim extent = size_of_axes(x, first, last);
    if (extent == 1) return;
    merged.push_back(extent);
    coordinates.push_back(expand(position, indices.shape()));
  };
  merge(0, axis);
  merged.push_back(x.dim(axis));
  coordinates.push_back(cast(indices, DType::int64));
  merge(axis + 1, x.rank());
  return {reshape(x, merged), stack(coordinates, indices.rank()), static_cast<int>(merged.size())};
}

}  // namespace

Expr gather_elements(const Expr& x, const Expr& indices, std::int64_t axis) {
  const auto [data, coordinates, depth] = address_elements(x, indices, x.axis(axis));
  if (depth == 1) return gather(data, indices, 0);
  return x.builder().emit(Gather{.axis = 0, .depth = depth}, {data, coordinates});
}

Expr scatter_elements(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                      Fn reduction) {
  const auto [data, coordinates, depth] = address_elements(x, indices, x.axis(axis));
  return reshape(scatter_nd(data, coordinates, updates, reduction), x.shape());
}

// Each batch axis becomes one more coordinate, which counts along that axis.
Expr gather_nd(const Expr& x, Expr indices, std::int64_t batch_axes) {
  Builder& builder = x.builder();
  indices = int64_indices(indices);
  if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes >= x.rank()) {
    invalid("batch_dims is {}, but the inputs are {} and {}", batch_axes, x.type(), indices.type());
  }
  const Shape one_coordinate = joined(subshape(indices.shape(), 0, indices.rank() - 1), {1});
  Exprs coordinates;
  for (int axis = 0; axis < batch_axes; ++axis) {
    builder.require_equal(indices.dim(axis), x.dim(axis), "a batch dimension of the indices");
    coordinates.push_back(
        expand(iota_along(builder, indices.dim(axis), axis, indices.rank()), one_coordinate));
  }
  coordinates.push_back(indices);
  const Expr all = concat(coordinates, -1);
  if (all.dim(-1).value() > x.rank()) {
    invalid("indices {} have more coordinates than {} has axes", indices.type(), x.type());
  }
  return builder.emit(Gather{0, static_cast<int>(all.dim(-1).value())}, {x, all});
}

Expr scatter_nd(const Expr& x, const Expr& indices, const Expr& updates, Fn reduction) {
  if (reduction == Fn::Mean) return scatter_mean(x, indices, updates);
  return x.builder().emit(Scatter{reduction}, {x, int64_indices(indices), updates});
}

Expr update_rows(const Expr& cache, const Expr& update, const Expr& starts, std::int64_t axis,
                 bool circular) {
  Builder& builder = cache.builder();
  const int depth = cache.axis(axis) + 1;
  if (depth == 1) invalid("axis must not be that of the batch");
  expect_rank(update, cache.rank(), "update");
  Shape places = subshape(cache.shape(), 0, depth);
  places.back() = update.dim(axis);
  Exprs coordinates;
  for (int i = 0; i < depth; ++i) coordinates.push_back(iota_along(builder, places[i], i, depth));
  Expr& steps = coordinates.back();
  if (starts) steps = steps + reshape(int64_indices(starts), coordinates[0].shape());
  if (circular) steps = binary(Fn::Mod, steps, builder.dim_scalar(cache.dim(axis)));
  for (Expr& coordinate : coordinates) coordinate = expand(coordinate, places);
  return builder.emit(Scatter{}, {cache, stack(coordinates, depth), update});
}

Expr one_hot(Expr indices, const Expr& on, const Expr& off, const Dim& depth, std::int64_t axis,
             bool from_end) {
  Builder& builder = indices.builder();
  indices = unsqueeze(cast(indices, DType::int64), {axis});
  if (from_end) indices = select(indices < 0.0, indices + builder.dim_scalar(depth), indices);
  const Expr places = iota_along(builder, depth, indices.axis(axis), indices.rank());
  return select(binary(Fn::Equal, indices, places), on, off);
}

Expr triangle(const Expr& x, Expr diagonal, bool upper) {
  Builder& builder = x.builder();
  expect_rank_at_least(x, 2, "the input");
  diagonal = diagonal ? as_scalar(diagonal, "k") : builder.dim_scalar(0);
  const Expr offsets = builder.iota(x.dim(-1)) - iota_along(builder, x.dim(-2), 0, 2);
  return select(upper ? diagonal <= offsets : offsets <= diagonal, x, scalar_like(x, 0));
}

}  // namespace nnc::ops
