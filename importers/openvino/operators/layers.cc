// Convolutions, pools, normalizations, resampling, spectra and attention.
#include <algorithm>

#include "core/ops/attention.h"
#include "core/ops/formulas.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "core/ops/sampling.h"
#include "core/ops/spectral.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

using ops::Padding;

bool all_zero(const Extents& values) { return std::ranges::count(values, 0) == std::ssize(values); }

// Any `auto_pad` takes the place of the pads, which files fill in all the same.
ops::WindowSpec read_window(Layer& layer) {
  ops::WindowSpec window{.strides = layer.integers("strides"),
                         .dilations = layer.integers("dilations"),
                         .pads = layer.integers("pads_begin")};
  const Extents end = layer.integers("pads_end");
  window.padding = layer.choice<Padding>("auto_pad", {{"explicit", Padding::given},
                                                      {"notset", Padding::given},
                                                      {"valid", Padding::valid},
                                                      {"same_upper", Padding::same_upper},
                                                      {"same_lower", Padding::same_lower}});
  ops::expect_count(end.size(), window.pads.size(), "pads_end");
  window.pads.insert(window.pads.end(), end.begin(), end.end());
  if (window.padding != Padding::given) window.pads.clear();
  if (window.padding == Padding::valid) window.padding = Padding::given;
  window.check();
  return window;
}

// Grouped weights have the groups as an axis in front. Gives them merged with the next, and
// counted.
std::pair<Expr, std::int64_t> merge_groups(const Inputs& in, bool is_grouped) {
  if (!is_grouped) return {in[1], 1};
  ops::expect_rank(in[1], static_cast<int>(ops::spatial_dims(in[0]).size()) + 3, "the weights");
  return {ops::merge_axes(in[1], 0, 2), in[1].dim(0).value()};
}

template <bool kIsGrouped>
Translation read_convolution(Layer& layer) {
  if (!all_zero(layer.integers("output_padding")))  // which older files have
    unsupported("output_padding is not supported");
  return [window = read_window(layer)](const Inputs& in) {
    const auto [weights, groups] = merge_groups(in, kIsGrouped);
    return ops::convolution(in[0], weights, {}, {window, groups});
  };
}

// `auto_pad` pads only to reach an output shape. With explicit pads, that shape moves the far end.
template <bool kIsGrouped>
Translation read_backprop(Layer& layer) {
  return [given = read_window(layer), extra = layer.integers("output_padding")](const Inputs& in) {
    const std::size_t axes = ops::spatial_dims(in[0]).size();
    const auto [weights, groups] = merge_groups(in, kIsGrouped);
    ops::Convolution how{given, groups};
    if (!in[2]) {
      how.window.padding = Padding::given;
      return ops::transposed_convolution(in[0], weights, {}, how, extra);
    }
    const Shape wanted = in.dims(2, "output_shape");
    ops::expect_count(wanted.size(), axes, "output_shape");
    if (given.padding != Padding::given) {  // the odd element goes to the other side than in ONNX
      how.window.padding =
          given.padding == Padding::same_upper ? Padding::same_lower : Padding::same_upper;
      return ops::transposed_convolution(in[0], weights, {}, how, extra, wanted);
    }
    std::fill(how.window.pads.begin() + std::ssize(given.pads) / 2, how.window.pads.end(), 0);
    Expr y = ops::transposed_convolution(in[0], weights, {}, how, extra);
    for (int i = 2; i < y.rank(); ++i) y = ops::pad_axis(y, i, 0, wanted[i - 2] - y.dim(i));
    return y;
  };
}

struct PoolAttributes {
  explicit PoolAttributes(Layer& layer) : how{read_window(layer)} {
    how.window.kernel = layer.integers("kernel");
    const int rounding =
        layer.choice<int>("rounding_type", {{"floor", 0}, {"ceil", 1}, {"ceil_torch", 2}});
    how.ceil = rounding > 0;
    keeps_empty_windows = rounding == 1 && how.window.padding == Padding::given;
  }

  // `ceil` keeps a last window that starts past the input, where no value is defined.
  Expr pool(const Expr& x, Fn function) const {
    const Expr y = ops::pool(x, function, how);
    const Window window = how.window.over(ops::spatial_dims(x));
    if (keeps_empty_windows) ops::expect_windows_touch(x, y, window);
    return y;
  }

  ops::Pooling how;
  bool keeps_empty_windows = false;
};

Translation read_average_pool(Layer& layer) {
  PoolAttributes attributes(layer);
  attributes.how.count_pads =
      !layer.flag(layer.find("exclude_pad") ? "exclude_pad" : "exclude-pad");
  // Where padding counts at all, so does the part of a last window that hangs over it.
  const ops::Pooling& how = attributes.how;
  const bool counts_all = how.count_pads && how.ceil && !all_zero(how.window.pads);
  return [=](const Inputs& in) {
    if (!counts_all) return attributes.pool(in[0], Fn::Mean);
    const auto taps = static_cast<double>(product(attributes.how.window.kernel));
    return cast(attributes.pool(ops::widened(in[0]), Fn::Sum) / taps, in[0].dtype());
  };
}

// Positions count through the axes from `axis` on.
Translation read_max_pool(Layer& layer) {
  const PoolAttributes attributes(layer);
  const DType dtype = index_type(layer, "index_element_type");
  const std::int64_t axis = layer.integer("axis", 0);
  const bool has_positions = layer.opset() >= 8 && layer.outputs_used > 1;
  return [=](const Inputs& in) {
    const Expr maxima = attributes.pool(in[0], Fn::Max);
    if (!has_positions) return Exprs{maxima};
    const Expr positions = ops::max_pool_with_positions(in[0], attributes.how)[1];
    const Dim period = ops::size_of_axes(in[0], in[0].axis(axis), in[0].rank());
    return Exprs{maxima, cast(binary(Fn::Mod, positions, in.builder.dim_scalar(period)), dtype)};
  };
}

template <Fn kFunction>
Translation read_adaptive_pool(Layer& layer) {
  if (kFunction == Fn::Max) index_type(layer, "index_element_type");
  if (layer.outputs_used == 2) unsupported("the positions of the maxima are not supported");
  return [](const Inputs& in) {
    return ops::adaptive_pool(in[0], kFunction, in.integers(1, "the output's shape"));
  };
}

// Before opset5 the data may come after the scale and the bias.
Translation read_batch_norm(Layer& layer) {
  const auto epsilon = static_cast<float>(layer.real("epsilon"));
  return [epsilon, is_old = layer.opset() < 5](const Inputs& in) {
    if (is_old && in[0].rank() == 1)
      return ops::batch_norm({in[2], in[0], in[1], in[3], in[4]}, epsilon);
    return ops::batch_norm(in.all, epsilon);
  };
}

Translation read_group_norm(Layer& layer) {
  const std::int64_t groups = ops::positive(layer.integer("num_groups"), "num_groups");
  return [groups, epsilon = static_cast<float>(layer.real("epsilon"))](const Inputs& in) {
    return ops::group_norm(in[0], in[1], in[2], groups, epsilon);
  };
}

// Before opset6 the axes are attributes.
Translation read_mvn(Layer& layer) {
  const bool is_old = layer.opset() < 6;
  const ops::Standardizing how{
      layer.flag("normalize_variance"), static_cast<float>(layer.real("eps")),
      layer.choice<bool>("eps_mode", {{"inside_sqrt", true}, {"outside_sqrt", false}})};
  const Extents listed = is_old ? layer.integers("reduction_axes") : Extents();
  const int first = is_old && layer.flag("across_channels", false) ? 1 : 2;
  ops::expect_count(layer.input_ports.size(), is_old ? 1 : 2, "its inputs");
  return [=](const Inputs& in) {
    if (!is_old) return ops::standardize(in[0], in.integers(1, "the axes"), how);
    ops::expect_rank_at_least(in[0], first, "the input");
    return ops::standardize(in[0], listed.empty() ? ops::axis_range(first, in[0].rank()) : listed,
                            how);
  };
}

Translation read_normalize_l2(Layer& layer) {
  const double epsilon = layer.real("eps");
  const Fn guard = layer.choice<Fn>("eps_mode", {{"add", Fn::Sum}, {"max", Fn::Max}});
  return [=](const Inputs& in) {
    const Extents axes = in.integers(1, "the axes");
    if (axes.empty()) unsupported("an empty list of axes is not supported");
    return ops::unit_length(in[0], axes, guard, epsilon);
  };
}

Translation read_lrn(Layer& layer) {
  const double alpha = layer.real("alpha"), beta = layer.real("beta"), bias = layer.real("bias");
  const std::int64_t size = ops::positive(layer.integer("size"), "size");
  if (size % 2 == 0) unsupported("an even size is not supported");
  return [=](const Inputs& in) {
    if (ops::normalize_axes(in.integers(1, "the axes"), in[0].rank()) != Extents{1})
      unsupported("only the axis of the channels is supported");
    return ops::local_response_norm(in[0], size, alpha, beta, bias);
  };
}

ops::Resampling read_resampling(Layer& layer) {
  using enum ops::Resampling::Filter;
  using enum ops::Resampling::Coordinates;
  using enum ops::Resampling::Rounding;
  auto how = layer.choice<ops::Resampling>(
      "mode", {{"nearest", {.filter = nearest}},
               {"linear", {.filter = linear}},
               {"linear_onnx", {.filter = linear}},
               {"cubic", {.filter = cubic}},
               {"bilinear_pillow", {.filter = linear, .exclude_outside = true, .antialias = true}},
               {"bicubic_pillow", {.filter = cubic, .exclude_outside = true, .antialias = true}}});
  if (layer.flag("antialias", false) && !how.antialias)
    unsupported("antialias is supported only in the pillow modes");
  how.cubic_coefficient = layer.real("cube_coeff", -0.75);
  if (layer.opset() < 4) {
    how.coordinates = layer.flag("align_corners", true) ? align_corners : asymmetric;
    return how;
  }
  how.coordinates = layer.choice<ops::Resampling::Coordinates>(
      "coordinate_transformation_mode", {{"half_pixel", half_pixel},
                                         {"pytorch_half_pixel", pytorch_half_pixel},
                                         {"asymmetric", asymmetric},
                                         {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                         {"align_corners", align_corners}});
  if (how.antialias) how.coordinates = half_pixel;  // Pillow knows no other
  how.rounding =
      layer.choice<ops::Resampling::Rounding>("nearest_mode", {{"round_prefer_floor", half_down},
                                                               {"round_prefer_ceil", half_up},
                                                               {"floor", down},
                                                               {"ceil", up},
                                                               {"simple", by_scale}});
  return how;
}

// Corners align by the whole lengths. Which element is the nearest depends on a ratio in float32.
std::optional<double> scale_of(const ops::ResizedAxis& resized, const Expr& x,
                               const ops::Resampling& how) {
  const Dim& length = x.dim(resized.axis);
  const bool picks = how.filter == ops::Resampling::Filter::nearest;
  if (how.coordinates == ops::Resampling::Coordinates::align_corners) return std::nullopt;
  if (resized.scale || !picks || length == 0 || !is_constant({length, resized.length}))
    return resized.scale;
  return static_cast<float>(resized.length.value()) / static_cast<float>(length.value());
}

// From opset4 to opset10 both the sizes and the scales are inputs. Before, the axes are not.
Translation read_interpolate(Layer& layer) {
  const ops::Resampling how = read_resampling(layer);
  const bool has_both = layer.opset() >= 4 && layer.opset() < 11;
  const bool by_scales =
      layer.choice<bool>("shape_calculation_mode", {{"sizes", false}, {"scales", true}});
  const Extents listed = layer.opset() < 4 ? layer.integers("axes") : Extents();
  const Shape begin = to_shape(layer.integers("pads_begin"));
  const Shape end = to_shape(layer.integers("pads_end"));
  return [=](const Inputs& in) {
    const auto for_all_axes = [&](Shape pads) {
      pads.resize(in[0].rank());
      return pads;
    };
    const Expr x = pad(in[0], for_all_axes(begin), for_all_axes(end));
    const std::size_t last = has_both ? 3 : 2;
    const Extents axes = ops::normalize_axes(in[last]         ? in.integers(last, "the axes")
                                             : listed.empty() ? ops::axis_range(0, x.rank())
                                                              : listed,
                                             x.rank());
    ops::ResizedAxes resized =
        by_scales ? ops::by_scales(x, axes, in.builder.decide(in[last - 1]).to_doubles())
                  : ops::by_sizes(x, axes, in.dims(1, "the sizes"));
    for (ops::ResizedAxis& entry : resized) entry.scale = scale_of(entry, x, how);
    return ops::resize(x, how, resized);
  };
}

Translation read_grid_sample(Layer& layer) {
  using enum ops::Interpolation;
  using enum ops::Outside;
  const bool aligns = layer.flag("align_corners", false);
  const auto interpolation = layer.choice<ops::Interpolation>(
      "mode", {{"bilinear", linear}, {"bicubic", cubic}, {"nearest", nearest}});
  const auto outside = layer.choice<ops::Outside>(
      "padding_mode", {{"zeros", zeros},
                       {"border", border},
                       {"reflection", aligns ? mirror_at_centers : mirror_at_edges}});
  return [=](const Inputs& in) {
    return ops::grid_sample(in[0], in[1], interpolation, outside, aligns);
  };
}

// Axes do not count the one that holds the parts of a number.
template <bool kIsInverse, bool kIsReal>
Expr transform(const Inputs& in) {
  Expr z = kIsReal && !kIsInverse ? unsqueeze(in[0], {-1}) : in[0];
  if (!kIsReal || kIsInverse) in.builder.require_equal(z.dim(-1), 2, "the last dimension");
  const Extents axes = ops::normalize_axes(in.integers(1, "the axes"), z.rank() - 1);
  if (axes.empty()) invalid("it has no axes");
  const Shape sizes = in[2] ? in.dims(2, "signal_size") : Shape(axes.size(), -1);
  z = ops::fourier_over(z, axes, sizes, kIsInverse, kIsReal);
  return kIsReal && kIsInverse ? squeeze(z, {-1}) : z;
}

Translation read_stft(Layer& layer) {
  return [bins_first = layer.flag("transpose_frames")](const Inputs& in) {
    const Dim length = ops::single_dim(in[2], "frame_size");
    const Expr window = ops::centered_window(in[1], length);
    const bool is_single = in[0].rank() == 1;
    Expr y = ops::short_time_fourier(unsqueeze(in[0], is_single ? Extents{0, 2} : Extents{2}),
                                     window, length, in.integer(3, "frame_step"), true);
    if (bins_first) y = move_axis(y, 2, 1);
    return is_single ? squeeze(y, {0}) : y;
  };
}

// A causal mask takes the place of a given one.
Translation read_attention(Layer& layer) {
  if (layer.input_ports.size() == 6) unsupported("sinks are not supported");
  return [causal = layer.flag("causal", false)](const Inputs& in) {
    return ops::dot_product_attention(in[0], in[1], in[2], causal ? Expr() : in[3], in[4], causal);
  };
}

constexpr char kPoolNote[] = "with `ceil`, no window may start past the input";

constexpr Operator kLayerOperators[] = {
    {"AdaptiveAvgPool", {2, 2}, read_adaptive_pool<Fn::Mean>},
    {"AdaptiveMaxPool", {2, 2}, read_adaptive_pool<Fn::Max>, "without the positions"},
    {"AvgPool", {1, 1}, read_average_pool, kPoolNote},
    {"BatchNormInference", {5, 5}, read_batch_norm},
    {"Convolution", {2, 2}, read_convolution<false>},
    {"ConvolutionBackpropData", {2, 3}, read_backprop<false>},
    {"DFT", {2, 3}, plain<transform<false, false>>},
    {"GridSample", {2, 2}, read_grid_sample},
    {"GroupConvolution", {2, 2}, read_convolution<true>},
    {"GroupConvolutionBackpropData", {2, 3}, read_backprop<true>},
    {"GroupNormalization", {3, 3}, read_group_norm},
    {"IDFT", {2, 3}, plain<transform<true, false>>},
    {"IRDFT", {2, 3}, plain<transform<true, true>>},
    {"Interpolate", {2, 4}, read_interpolate, "`antialias` only in the pillow modes"},
    {"LRN", {2, 2}, read_lrn, "across channels, and of an odd size"},
    {"MVN", {1, 2}, read_mvn},
    {"MaxPool", {1, 1}, read_max_pool, kPoolNote},
    {"NormalizeL2", {2, 2}, read_normalize_l2},
    {"RDFT", {2, 3}, plain<transform<false, true>>},
    {"STFT", {4, 4}, read_stft},
    {"ScaledDotProductAttention", {3, 6}, read_attention, "without sinks"},
};

}  // namespace

Operators layer_operators() { return kLayerOperators; }

}  // namespace nnc::openvino
