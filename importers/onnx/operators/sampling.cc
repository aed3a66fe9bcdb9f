// Operators that read an image between its pixels.
#include "core/ops/sampling.h"

#include "core/ops/resize.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

using Filter = Resampling::Filter;
using Coordinates = Resampling::Coordinates;
using Rounding = Resampling::Rounding;

void crop(ResizedAxes& resized, const std::vector<double>& region) {
  expect_count(region.size(), 2 * resized.size(), "roi");
  for (std::size_t i = 0; i < resized.size(); ++i) {
    resized[i].crop_start = region[i];
    resized[i].crop_end = region[resized.size() + i];
  }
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

Translation import_affine_grid(NodeReader& node) {
  return call(affine_grid, node.flag("align_corners"));
}

Translation import_grid_sample(NodeReader& node) {
  const bool align_corners = node.flag("align_corners");
  const auto interpolation =
      node.choice<Interpolation>("mode", {{"linear", Interpolation::linear},
                                          {"bilinear", Interpolation::linear},
                                          {"nearest", Interpolation::nearest},
                                          {"cubic", Interpolation::cubic},
                                          {"bicubic", Interpolation::cubic}});
  const auto outside = node.choice<Outside>(
      "padding_mode",
      {{"zeros", Outside::zeros},
       {"border", Outside::border},
       {"reflection", align_corners ? Outside::mirror_at_centers : Outside::mirror_at_edges}});
  return call(grid_sample, interpolation, outside, align_corners);
}

Translation import_roi_align(NodeReader& node) {
  const RegionPool pool{node.choice<Fn>("mode", {{"avg", Fn::Mean}, {"max", Fn::Max}}),
                        node.integer("output_height", 1), node.integer("output_width", 1),
                        node.integer("sampling_ratio", 0)};
  const bool half_pixel =
      node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
  return call(roi_align, pool, node.real("spatial_scale", 1), half_pixel);
}

Translation import_max_roi_pool(NodeReader& node) {
  const Extents bins = node.get<Extents>("pooled_shape");
  expect_count(bins.size(), 2, "pooled_shape");
  return call(roi_max_pool, bins[0], bins[1], node.real("spatial_scale", 1));
}

constexpr auto kResizeNote = "constant sizes for `antialias` and a kept aspect ratio";

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", 20, {2, 2}, 1, import_affine_grid},
    {"GridSample", 16, {2, 2}, 1, import_grid_sample},
    {"MaxRoiPool", 1, {2, 2}, 1, import_max_roi_pool},
    {"Resize", 10, {1, 4}, 1, import_resize, kResizeNote},
    {"RoiAlign", 10, {3, 3}, 1, import_roi_align, "at most 4096 samples along a side of a bin"},
    {"Upsample", 7, {1, 2}, 1, import_upsample},
};

}  // namespace

OperatorTable sampling_operators() { return kSamplingOperators; }

}  // namespace nnc::importer
