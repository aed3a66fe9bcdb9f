// Resamples one axis of a tensor as gathers, whose indices and weights are computed from the
// positions of the output. For a constant shape those fold away, and for a symbolic one they run.
#pragma once

#include <optional>

#include "importers/onnx/operator.h"

namespace nnc::importer {

// The attributes of Resize that say how.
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
  // `by_scale` is what opset 10 leaves open: down when enlarging, and up when shrinking.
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

// x must hold floats, unless the filter is `nearest`.
Expr resample(const Expr& x, const Resampling& how, const ResizedAxis& resized);

}  // namespace nnc::importer
