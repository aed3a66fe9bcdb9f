#include "core/ops/stepped_resize.h"

#include <cmath>

#include "core/ops/integer.h"

namespace nnc::ops {
namespace {

// The step through the input is the first over the second.
std::pair<Expr, Expr> step_ratio(const Expr& x, const Grid& grid, const ResizedAxis& resized) {
  Builder& builder = x.builder();
  builder.require_at_least(x.dim(resized.axis), 1, "each resized dimension");
  builder.require_at_least(resized.length, 1, "each size");
  const Dim corner = grid.align_corners ? min(resized.length - 1, 1) : 0;
  return {builder.dim_scalar(x.dim(resized.axis) - corner),
          builder.dim_scalar(resized.length - corner)};
}

Expr gather_within(const Expr& x, const Expr& places, int axis) {
  const Expr last = x.builder().dim_scalar(x.dim(axis) - 1);
  return gather(x, binary(Fn::Min, unary(Fn::Relu, places), last), axis);
}

}  // namespace

Expr resize_by_float_steps(Expr x, const Grid& grid, const ResizedAxes& axes) {
  for (auto resized = axes.rbegin(); resized != axes.rend(); ++resized) {
    const auto [inputs, outputs] = step_ratio(x, grid, *resized);
    // Doubling is exact in any precision, and needs no indices.
    if (!grid.align_corners && resized->length == x.dim(resized->axis) * 2) {
      x = resize(x, {}, {*resized});
      continue;
    }
    const Expr step = cast(inputs, DType::float32) / cast(outputs, DType::float32);
    Expr places = cast(x.builder().iota(resized->length), DType::float32);
    places = (grid.half_pixel ? places + 0.5 : places) * step;
    if (grid.align_corners) places = cast(places, DType::float64) + 0.5;
    x = gather_within(x, cast(places, DType::int64), resized->axis);
  }
  return x;
}

Expr resize_by_fixed_steps(const Expr& x, const Grid& grid, const ResizedAxes& axes) {
  constexpr int kOne = 1 << 10;
  const DType wide = is_byte(x.dtype()) ? DType::int32 : DType::int64;
  Expr y = cast(x, wide);
  for (auto resized = axes.rbegin(); resized != axes.rend(); ++resized) {
    const int axis = resized->axis;
    const auto [inputs, outputs] = step_ratio(x, grid, *resized);
    const Expr step = (inputs * kOne + outputs / 2) / outputs;
    Expr places = x.builder().iota(resized->length) * step;
    if (grid.half_pixel) places = unary(Fn::Relu, places + step / 2 - kOne / 2.0);
    const Expr first = places / kOne;
    const Expr along = unsqueeze(cast(places - first * kOne, wide), axis_range(1, x.rank() - axis));
    y = gather_within(y, first, axis) * (kOne - along) + gather_within(y, first + 1, axis) * along;
  }
  if (wide == DType::int64)
    return cast((y + unary(Fn::Sign, y) * (kOne * kOne / 2.0)) / (kOne * kOne), x.dtype());
  return requantize({.multiplier = to_multiplier(1.0 / (kOne * kOne)),
                     .narrowing = Coding{x.dtype()}.narrowing(nnc::Rounding::half_away)},
                    y);
}

}  // namespace nnc::ops
