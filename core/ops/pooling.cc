#include "core/ops/pooling.h"

#include <algorithm>

namespace nnc::ops {
namespace {

// The windows of x that `pooled` was made from: [N, C, pooled spatial..., kernel...].
Expr pooled_windows(const Expr& x, const Window& window, const Expr& pooled, const Expr& padding) {
  Shape end(2);
  for (int i = 0; i < x.rank() - 2; ++i) {
    const Dim reach = (pooled.dim(2 + i) - 1) * window.strides[i] + window.span(i);
    end.push_back(reach - window.pads_begin[i] - x.dim(2 + i));
  }
  return windows_of(pad(x, joined(Shape(2), window.pads_begin), end, padding), window);
}

}  // namespace

Expr pool(const Expr& x, Fn function, const Pooling& how) {
  const bool ceil = how.ceil && how.window.padding == Padding::given;
  return x.builder().emit(Pool{function, how.window.over(spatial_dims(x)), ceil, how.count_pads},
                          {x});
}

Expr global_pool(const Expr& x, Fn function) {
  return reduce(function, x, axis_range(2, 2 + std::ssize(spatial_dims(x))));
}

Expr adaptive_pool(Expr x, Fn function, const Extents& sizes) {
  expect_count(sizes.size(), spatial_dims(x).size(), "the output's shape");
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const std::int64_t count = positive(sizes[axis - 2], "each size");
    x.builder().context().count_nodes(std::min(count, Range::kUnbounded));
    Exprs parts;
    for (std::int64_t i = 0; i < count; ++i) {
      const Dim first = x.dim(axis) * i / count, last = ceil_div(x.dim(axis) * (i + 1), count);
      parts.push_back(reduce(function, slice(x, axis, first, last - first), {axis}));
    }
    x = concat(parts, axis);
  }
  return x;
}

Expr lp_pool(const Expr& x, std::int64_t p, const std::optional<Pooling>& how) {
  const auto sum = [&](const Expr& terms) {
    return how ? pool(terms, Fn::Sum, *how) : global_pool(terms, Fn::Sum);
  };
  const Expr size = unary(Fn::Abs, widened(x));
  if (p == 2) return cast(unary(Fn::Sqrt, sum(size * size)), x.dtype());
  const auto order = static_cast<double>(p);
  const Expr total = sum(binary(Fn::Pow, size, scalar_like(size, order)));
  return cast(binary(Fn::Pow, total, scalar_like(size, 1 / order)), x.dtype());
}

Exprs max_pool_with_positions(const Expr& x, const Pooling& how, bool column_major) {
  Builder& builder = x.builder();
  const Expr maxima = pool(x, Fn::Max, how);
  const Window window = how.window.over(spatial_dims(x));
  const Expr nowhere = builder.dim_scalar(x.size());
  const Expr positions = reshape(builder.iota(x.size()), x.shape());
  const Extents taps = axis_range(x.rank(), 2 * x.rank() - 2);
  const Expr beaten = pooled_windows(x, window, maxima, {}) < unsqueeze(maxima, taps);
  const Expr candidates =
      select(beaten, nowhere, pooled_windows(positions, window, maxima, nowhere));
  const Expr first = reduce(Fn::Min, candidates, taps, false);
  if (!column_major) return {maxima, first};

  Extents reversal = {0, 1};
  for (int axis = x.rank() - 1; axis >= 2; --axis) reversal.push_back(axis);
  const Expr stored = reshape(positions, transpose(x, reversal).shape());
  return {maxima, gather(flattened(transpose(stored, reversal)), first, 0)};
}

Expr max_unpool(const Expr& x, const Expr& positions, const Expr& output_shape,
                const WindowSpec& how) {
  Builder& builder = x.builder();
  const Window window = how.over(spatial_dims(x));
  expect_shape(positions, x.shape(), "the indices");
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    shape[2 + axis] = (x.dim(2 + axis) - 1) * window.strides[axis] + window.span(axis) -
                      window.pads_begin[axis] - window.pads_end[axis];
  }
  if (output_shape) shape = builder.dims(output_shape);
  expect_count(shape.size(), x.rank(), "output_shape");
  const Expr zeros = builder.full(x.dtype(), {product(shape)}, 0);
  return reshape(builder.emit(Scatter{}, {zeros, reshape(positions, {x.size(), 1}), flattened(x)}),
                 shape);
}

Expr columns_to_image(const Expr& columns, const Shape& image, const Extents& block,
                      const WindowSpec& how) {
  Builder& builder = columns.builder();
  expect_rank(columns, 3, "the input");
  if (image.empty() || block.size() != image.size()) {
    invalid("block_shape {} does not fit image_shape {}", to_string(block), image);
  }
  const Window window = how.over(image, block);
  Shape padded = image;
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    padded[axis] += window.pads_begin[axis] + window.pads_end[axis];
  }
  const Expr positions = windows_of(reshape(builder.iota(product(padded)), padded), window);
  const Dim count = product(subshape(positions.shape(), 0, image.size()));
  const Dim taps = product(block);
  const Shape leading = {columns.dim(0), columns.dim(1) / taps};
  expect_shape(columns, {leading[0], leading[1] * taps, count}, "the input");

  const Dim planes = product(leading);
  const Expr updates = transpose(reshape(columns, {planes, taps, count}), {2, 1, 0});
  const Fn add = columns.dtype() == DType::boolean ? Fn::Max : Fn::Sum;
  Expr sums =
      builder.emit(Scatter{add}, {builder.full(columns.dtype(), {product(padded), planes}, 0),
                                  reshape(positions, {count, taps, 1}), updates});
  sums = reshape(transpose(sums, {1, 0}), joined(leading, padded));
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    sums = slice(sums, 2 + axis, window.pads_begin[axis], image[axis]);
  }
  return sums;
}

}  // namespace nnc::ops
