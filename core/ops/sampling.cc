#include "core/ops/sampling.h"

namespace nnc::ops {
namespace {

// The pixels that each of M points is interpolated from. Both are [taps, M].
struct Taps {
  Expr pixels;
  Expr weights;  // omitted for a single tap
};

// Keys' cubic convolution, for a point that lies `fraction` past the second of four pixels.
Expr cubic_taps(const Expr& fraction) {
  constexpr double kA = -0.75;
  const auto near = [](const Expr& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto far = [](const Expr& d) { return ((kA * d - 5 * kA) * d + 8 * kA) * d - 4 * kA; };
  return concat({far(fraction + 1), near(fraction), near(1 - fraction), far(2 - fraction)}, 0);
}

// For positions [1, M] on an endless axis.
Taps taps_around(const Expr& position, Interpolation interpolation) {
  if (interpolation == Interpolation::nearest) return {unary(Fn::Round, position), {}};
  const Expr low = unary(Fn::Floor, position);
  const Expr fraction = position - low;
  if (interpolation == Interpolation::linear) {
    return {concat({low, low + 1}, 0), concat({1 - fraction, fraction}, 0)};
  }
  return {concat({low - 1, low, low + 1, low + 2}, 0), cubic_taps(fraction)};
}

Expr mirrored(const Expr& position, const Expr& length) {
  const Expr period = binary(Fn::Max, 2 * length, scalar_like(length, 1));
  const Expr phase = binary(Fn::Fmod, unary(Fn::Abs, position), period);
  return binary(Fn::Min, phase, period - phase);
}

// Whole positions as indices into an axis, with `length` itself for a zero.
Expr pixel_indices(Expr pixel, const Dim& length, Outside outside) {
  const Expr end = dim_as(pixel.dtype(), pixel.builder(), length);
  switch (outside) {
    case Outside::zeros: break;
    case Outside::border: pixel = binary(Fn::Min, unary(Fn::Relu, pixel), end - 1); break;
    case Outside::mirror_at_edges: pixel = mirrored(pixel + 0.5, end) - 0.5; break;
    case Outside::mirror_at_centers: pixel = mirrored(pixel, end - 1); break;
  }
  const Expr is_inside = both(0 <= pixel, pixel < end);
  const Expr otherwise = outside == Outside::zeros ? end : scalar_like(end, 0);
  return cast(select(is_inside, pixel, otherwise), DType::int64);
}

// Every row of a [A, M] with every row of b [B, M].
Expr all_pairs(Fn function, const Expr& a, const Expr& b) {
  return reshape(binary(function, unsqueeze(a, {1}), b), {a.dim(0) * b.dim(0), a.dim(1)});
}

// x [N, C, spatial...] at pixel positions [N, P], one tensor for each spatial axis  ->  [N, P, C]
Expr sample(Expr x, const Exprs& positions, Interpolation interpolation, Outside outside) {
  Builder& builder = x.builder();
  const Shape spatial = spatial_dims(x);
  const Shape result = {x.dim(0), positions[0].dim(1), x.dim(1)};
  const Shape points = {1, result[0] * result[1]};
  if (outside == Outside::zeros) {
    x = pad(x, Shape(x.rank(), 0), joined({0, 0}, Shape(spatial.size(), 1)));
  }

  const Expr image = expand(iota_along(builder, result[0], 0, 2), subshape(result, 0, 2));
  Taps taps{reshape(image, points), {}};
  for (int axis = 0; axis < std::ssize(spatial); ++axis) {
    const Taps along = taps_around(reshape(positions[axis], points), interpolation);
    taps.pixels = all_pairs(Fn::Sum, taps.pixels * builder.dim_scalar(x.dim(2 + axis)),
                            pixel_indices(along.pixels, spatial[axis], outside));
    taps.weights = taps.weights ? all_pairs(Fn::Prod, taps.weights, along.weights) : along.weights;
  }

  const Expr pixels = reshape(move_axis(x, 1, -1), {x.dim(0) * product(spatial_dims(x)), x.dim(1)});
  const Expr values = gather(pixels, taps.pixels, 0);
  if (!taps.weights) return reshape(values, result);
  const DType real = is_float(x.dtype()) ? widened(values).dtype() : DType::float64;
  const Expr terms = cast(values, real) * cast(unsqueeze(taps.weights, {2}), real);
  return cast(reshape(reduce(Fn::Sum, terms, {0}), result), x.dtype());
}

// Where an ordinary convolution reads one axis, as [taps * outputs].
Expr regular_positions(Builder& builder, const Window& window, const Shape& out, int axis) {
  const int axes = static_cast<int>(out.size());
  const auto steps = [&](const Dim& count, int along, std::int64_t step) {
    return iota_along(builder, count, along, 2 * axes) * builder.dim_scalar(step);
  };
  const Expr position = steps(window.kernel[axis], axis, window.dilations[axis]) +
                        steps(out[axis], axes + axis, window.strides[axis]) -
                        builder.dim_scalar(window.pads_begin[axis]);
  const Shape all = joined(to_shape(window.kernel), out);
  return reshape(expand(position, all), {product(all)});
}

// What each tap reads, as [N, C, taps * outputs]. The offsets say how large the output is.
Expr deformed_patches(const Expr& x, const Expr& offsets, const Expr& mask, const Window& window,
                      std::int64_t groups) {
  const Shape out = spatial_dims(offsets);
  const int axes = x.rank() - 2;
  const Dim images = x.dim(0) * groups;
  const Dim points = product(window.kernel) * product(out);
  const Expr by_axis = reshape(offsets, {images, product(window.kernel), axes, product(out)});
  Exprs positions;
  for (int axis = 0; axis < axes; ++axis) {
    positions.push_back(reshape(element(by_axis, 2, axis), {images, points}) +
                        cast(regular_positions(x.builder(), window, out, axis), x.dtype()));
  }
  Expr patches = sample(reshape(x, joined({images, x.dim(1) / groups}, spatial_dims(x))), positions,
                        Interpolation::linear, Outside::zeros);
  if (mask) patches = patches * reshape(widened(mask), {images, points, 1});
  return reshape(transpose(patches, {0, 2, 1}), {x.dim(0), x.dim(1), points});
}

}  // namespace

Expr affine_grid(const Expr& theta, const Expr& size, bool align_corners) {
  Builder& builder = theta.builder();
  const Shape image = dim_list(size, "size");
  const int axes = static_cast<int>(image.size()) - 2;
  if (axes != 2 && axes != 3) invalid("size must have 4 or 5 values, but is {}", image);
  expect_float(theta, "theta");
  expect_shape(theta, {image[0], axes, axes + 1}, "theta");
  const Shape spread = joined(joined({image[0]}, Shape(axes, 1)), {axes});
  const auto column = [&](int i) { return reshape(element(widened(theta), 2, i), spread); };
  Expr grid = column(axes);
  for (int axis = 1; axis <= axes; ++axis) {
    const Dim& length = image[1 + axis];
    const Expr offsets =
        iota_along(builder, length, axis, axes + 2) * 2 - builder.dim_scalar(length - 1);
    const Expr span = dim_as(grid.dtype(), builder, align_corners ? max(length - 1, 1) : length);
    grid = grid + column(axes - axis) * (cast(offsets, grid.dtype()) / span);
  }
  return cast(grid, theta.dtype());
}

Expr grid_sample(const Expr& x, const Expr& grid, Interpolation interpolation, Outside outside,
                 bool align_corners) {
  Builder& builder = x.builder();
  const Shape spatial = spatial_dims(x);
  const int axes = x.rank() - 2;
  expect_float(grid, "the grid");
  expect_rank(grid, x.rank(), "the grid");
  builder.require_equal(grid.dim(0), x.dim(0), "the grid's batch size");
  builder.require_equal(grid.dim(-1), axes, "the grid's last dimension");
  const Shape out = subshape(grid.shape(), 1, axes + 1);
  const Expr points = reshape(widened(grid), {x.dim(0), product(out), axes});

  Exprs positions;
  for (int axis = 0; axis < axes; ++axis) {
    const Expr unit = element(points, 2, axes - 1 - axis) + 1;
    const Expr length = dim_as(points.dtype(), builder, spatial[axis]);
    positions.push_back(align_corners ? unit * 0.5 * (length - 1) : (unit * length - 1) * 0.5);
  }
  const Expr y = transpose(sample(x, positions, interpolation, outside), {0, 2, 1});
  return reshape(y, joined({x.dim(0), x.dim(1)}, out));
}

Expr deformable_convolution(const Expr& x, const Expr& weights, const Expr& offsets,
                            const Expr& bias, const Expr& mask, const Convolution& how,
                            std::int64_t offset_groups) {
  Builder& builder = x.builder();
  const Shape spatial = spatial_dims(x);
  expect_float(x, "the input");
  const Window window = how.of(x, weights).window;
  const Dim taps = product(window.kernel);
  Shape out;
  for (std::size_t axis = 0; axis < spatial.size(); ++axis) {
    const Dim padded = spatial[axis] + window.pads_begin[axis] + window.pads_end[axis];
    out.push_back((padded - window.span(axis)) / window.strides[axis] + 1);
  }
  builder.require_equal(x.dim(1), weights.dim(1) * how.groups, "the number of input channels");
  expect_shape(offsets, joined({x.dim(0), offset_groups * taps * std::ssize(out)}, out), "offset");
  if (mask) expect_shape(mask, joined({x.dim(0), offset_groups * taps}, out), "mask");
  if (bias) expect_shape(bias, {weights.dim(0)}, "the bias");

  const Expr patches = deformed_patches(widened(x), widened(offsets), mask, window, offset_groups);
  const Dim filters = weights.dim(0) / how.groups;
  const Dim depth = weights.dim(1) * taps;
  Expr y = matmul(reshape(widened(weights), {how.groups, filters, depth}),
                  reshape(patches, {x.dim(0), how.groups, depth, product(out)}));
  if (bias) y = y + reshape(widened(bias), {how.groups, filters, 1});
  return cast(reshape(y, joined({x.dim(0), weights.dim(0)}, out)), x.dtype());
}

Expr roi_align(const Expr& x, const Expr& regions, const Expr& images, const RegionPool& pool,
               float scale, bool half_pixel) {
  expect_rank(regions, 2, "rois");
  expect_shape(regions, {regions.dim(0), 4}, "rois");
  const Expr corners = widened(regions) * scale - (half_pixel ? 0.5 : 0);
  const Expr start = slice(corners, 1, 0, 2);
  Expr size = slice(corners, 1, 2, 2) - start;
  if (!half_pixel) size = binary(Fn::Max, size, scalar_like(size, 1));
  return cast(x.builder().emit(pool, {widened(x), concat({start, size}, 1), images}), x.dtype());
}

Expr roi_max_pool(const Expr& x, const Expr& regions, std::int64_t rows, std::int64_t columns,
                  float scale) {
  expect_rank(regions, 2, "rois");
  expect_shape(regions, {regions.dim(0), 5}, "rois");
  const Expr scaled = slice(widened(regions), 1, 1, 4) * scale;
  const Expr corners = unary(Fn::Sign, scaled) * unary(Fn::Floor, unary(Fn::Abs, scaled) + 0.5);
  const Expr start = slice(corners, 1, 0, 2);
  const Expr size = unary(Fn::Relu, slice(corners, 1, 2, 2) - start) + 1;
  const Expr images = cast(element(regions, 1, 0), DType::int64);
  const RegionPool pool{Fn::Max, rows, columns};
  return cast(x.builder().emit(pool, {widened(x), concat({start, size}, 1), images}), x.dtype());
}

}  // namespace nnc::ops
