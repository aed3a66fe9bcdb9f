// Resizing that walks the input in steps of limited precision, as TensorFlow Lite does. Which
// elements it picks, and the integers that it gives, depend on that precision.
#pragma once

#include "core/ops/resize.h"

namespace nnc::ops {

struct Grid {
  bool align_corners = false;
  bool half_pixel = false;
};

// The nearest elements, by steps in float32.
Expr resize_by_float_steps(Expr x, const Grid& grid, const ResizedAxes& axes);
// Interpolates int8 or int16 along two axes, by steps with 10 bits after the binary point.
Expr resize_by_fixed_steps(const Expr& x, const Grid& grid, const ResizedAxes& axes);

}  // namespace nnc::ops
