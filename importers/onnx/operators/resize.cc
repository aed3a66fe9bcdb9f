// Resize and Upsample: which axes get which lengths. resampling.h computes the elements.
#include <algorithm>
#include <cmath>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/resampling.h"

namespace nnc::importer {
namespace {

using Filter = Resampling::Filter;
using Coordinates = Resampling::Coordinates;
using Rounding = Resampling::Rounding;
using ResizedAxes = std::vector<ResizedAxis>;

enum class AspectPolicy { stretch, not_larger, not_smaller };

constexpr std::int64_t kLargestDenominator = 4096;

// floor(length * scale). For a symbolic length, the scale must be a simple fraction.
Dim scaled_length(const Dim& length, float scale) {
  if (!(scale > 0 && scale < static_cast<float>(Range::kUnbounded))) {
    invalid("a scale must be positive and finite, but is {}", scale);
  }
  if (length.is_constant() && scale != std::floor(scale)) {
    return static_cast<std::int64_t>(std::min(static_cast<float>(length.value()) * scale,
                                              static_cast<float>(Range::kUnbounded)));
  }
  for (std::int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const auto parts = static_cast<double>(denominator);
    const double numerator = std::round(scale * parts);
    if (static_cast<float>(numerator / parts) == scale) {
      return length * static_cast<std::int64_t>(numerator) / denominator;
    }
  }
  undecided("scale {} needs a constant dimension, not {}", scale, length);
}

ResizedAxes by_scales(const Expr& x, const Extents& axes, const std::vector<double>& scales) {
  expect_count(scales.size(), axes.size(), "scales");
  ResizedAxes resized;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = x.axis(axes[i]);
    resized.push_back({axis, scaled_length(x.dim(axis), static_cast<float>(scales[i])), scales[i]});
  }
  return resized;
}

ResizedAxes by_sizes(const Expr& x, const Extents& axes, const Shape& sizes, AspectPolicy policy) {
  expect_count(sizes.size(), axes.size(), "sizes");
  ResizedAxes resized;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x.builder().require_at_least(sizes[i], 0, "each size");
    resized.push_back({x.axis(axes[i]), sizes[i]});
  }
  if (policy == AspectPolicy::stretch || resized.empty()) return resized;

  const auto input_length = [&](const ResizedAxis& entry) {
    return static_cast<double>(positive(x.dim(entry.axis).value(), "each resized dimension"));
  };
  std::vector<double> scales;
  for (const ResizedAxis& entry : resized) {
    scales.push_back(static_cast<double>(entry.length.value()) / input_length(entry));
  }
  const auto [smallest, largest] = std::minmax_element(scales.begin(), scales.end());
  const double scale = policy == AspectPolicy::not_larger ? *smallest : *largest;
  for (ResizedAxis& entry : resized) {
    entry.scale = scale;
    entry.length = std::llround(scale * input_length(entry));
  }
  return resized;
}

void crop(ResizedAxes& resized, const std::vector<double>& region) {
  expect_count(region.size(), 2 * resized.size(), "roi");
  for (std::size_t i = 0; i < resized.size(); ++i) {
    resized[i].crop_start = region[i];
    resized[i].crop_end = region[resized.size() + i];
  }
}

// Interpolated integers round to the nearest, and stay within their type.
Expr round_to(const Expr& x, DType dtype) {
  const bool is_signed = category(dtype) == Category::signed_integer;
  const double past_largest = std::ldexp(1.0, bit_width(dtype) - (is_signed ? 1 : 0));
  const Expr low = scalar_like(x, is_signed ? -past_largest : 0);
  const Expr high = scalar_like(x, std::floor(std::nextafter(past_largest, 0)));
  return cast(binary(Fn::Min, binary(Fn::Max, unary(Fn::Round, x), low), high), dtype);
}

Expr resize(const Expr& input, const Resampling& how, const ResizedAxes& resized) {
  const bool computes = how.filter != Filter::nearest;
  const bool rounds = computes && is_integer(input.dtype());
  Expr x = rounds ? cast(input, DType::float64) : computes ? widened(input) : input;
  // Gathering along the last axis is the slowest, so it goes first, before the others grow.
  for (auto entry = resized.rbegin(); entry != resized.rend(); ++entry) {
    x = resample(x, how, *entry);
  }
  return rounds ? round_to(x, input.dtype()) : cast(x, input.dtype());
}

std::vector<double> decided_floats(const Expr& x, std::string_view what) {
  expect_float(x, what);
  return x.builder().decide(x).to_doubles();
}

// Also Resize in opset 10.
Translation import_upsample(NodeReader& node) {
  const Resampling how{
      node.choice<Filter>("mode", {{"nearest", Filter::nearest}, {"linear", Filter::linear}})};
  const Floats attribute = node.opset() < 9 ? node.get<Floats>("scales") : Floats{};
  expect_count(node.input_count(), node.opset() < 9 ? 1 : 2, "its input list");
  return [=](const Exprs& in) {
    const auto scales = in[1] ? decided_floats(in[1], "scales")
                              : std::vector<double>(attribute.begin(), attribute.end());
    return resize(in[0], how, by_scales(in[0], axis_range(0, in[0].rank()), scales));
  };
}

Resampling read_resampling(NodeReader& node) {
  using enum Resampling::Coordinates;
  return {
      .filter = node.choice<Filter>(
          "mode",
          {{"nearest", Filter::nearest}, {"linear", Filter::linear}, {"cubic", Filter::cubic}}),
      .coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                              {{"half_pixel", half_pixel},
                                               {"half_pixel_symmetric", half_pixel_symmetric},
                                               {"pytorch_half_pixel", pytorch_half_pixel},
                                               {"align_corners", align_corners},
                                               {"asymmetric", asymmetric},
                                               {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                               {"tf_crop_and_resize", tf_crop_and_resize}}),
      .rounding =
          node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                 {"round_prefer_ceil", Rounding::half_up},
                                                 {"floor", Rounding::down},
                                                 {"ceil", Rounding::up}}),
      .cubic_coefficient = node.real("cubic_coeff_a", -0.75F),
      .exclude_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias"),
      .extrapolation_value = node.real("extrapolation_value", 0),
  };
}

Translation import_resize(NodeReader& node) {
  if (node.opset() < 11) return import_upsample(node);
  const Resampling how = read_resampling(node);
  const std::optional<Extents> given_axes = node.find<Extents>("axes");
  const auto policy = node.choice<AspectPolicy>("keep_aspect_ratio_policy",
                                                {{"stretch", AspectPolicy::stretch},
                                                 {"not_larger", AspectPolicy::not_larger},
                                                 {"not_smaller", AspectPolicy::not_smaller}});
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    // Opset 11 cannot omit these inputs, so an empty tensor stands for an omitted one.
    const auto is_given = [](const Expr& input) { return input && input.size() != 0; };
    if (is_given(in[2]) == is_given(in[3])) invalid("exactly one of scales and sizes is needed");
    const Extents axes = normalize_axes(given_axes.value_or(axis_range(0, x.rank())), x.rank());
    ResizedAxes resized = is_given(in[2]) ? by_scales(x, axes, decided_floats(in[2], "scales"))
                                          : by_sizes(x, axes, dim_list(in[3], "sizes"), policy);
    if (how.coordinates == Coordinates::tf_crop_and_resize && is_given(in[1])) {
      crop(resized, decided_floats(in[1], "roi"));
    }
    return resize(x, how, resized);
  };
}

constexpr Operator kResizeOperators[] = {
    {"Resize",
     10,
     {1, 4},
     1,
     import_resize,
     "constant sizes for `antialias` and a kept aspect ratio"},
    {"Upsample", 7, {1, 2}, 1, import_upsample},
};

}  // namespace

OperatorTable resize_operators() { return kResizeOperators; }

}  // namespace nnc::importer
