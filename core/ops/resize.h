// Resizes a tensor, one axis at a time, as gathers whose indices and weights are computed from the
// positions of the output. For a constant shape those fold away, and for a symbolic one they run.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

struct Resampling {
  enum class Filter { nearest, linear, cubic };
  enum class Coordinates {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  // `by_scale` rounds down when enlarging, and up when shrinking.
  enum class Rounding { half_down, half_up, down, up, by_scale };

  Filter filter = Filter::nearest;
  Coordinates coordinates = Coordinates::asymmetric;
  Rounding rounding = Rounding::by_scale;
  double cubic_coefficient = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation_value = 0;
};

struct ResizedAxis {
  int axis = 0;
  Dim length{};
  std::optional<double> scale{};  // absent if it is the ratio of the lengths
  double crop_start = 0;          // as fractions of the input
  double crop_end = 1;
};
using ResizedAxes = std::vector<ResizedAxis>;

// How the lengths of all axes change by one scale, and stay within or beyond those asked for.
enum class AspectPolicy { stretch, not_larger, not_smaller };

ResizedAxes by_scales(const Expr& x, const Extents& axes, const std::vector<double>& scales);
ResizedAxes by_sizes(const Expr& x, const Extents& axes, const Shape& sizes,
                     AspectPolicy policy = AspectPolicy::stretch);
Expr resize(const Expr& input, const Resampling& how, const ResizedAxes& resized);

}  // namespace nnc::ops
