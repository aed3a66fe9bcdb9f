// Products, convolutions, pools and resizing. Images are [N, spatial..., C].
#include <algorithm>

#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/stepped_resize.h"
#include "importers/tflite/operators/weights.h"

namespace nnc::tflite {
namespace {

using schema::ActivationFunctionType;
using schema::TensorType;

Expr channels_first(const Expr& x, int rank = 4) {
  ops::expect_rank(x, rank, "the input");
  return move_axis(x, -1, 1);
}

Expr channels_last(const Expr& y) { return move_axis(y, 1, -1); }

ops::WindowSpec window_of(schema::Padding padding, Extents strides, Extents dilations = {}) {
  if (padding != schema::Padding::SAME && padding != schema::Padding::VALID) {
    unsupported("the padding {} is unknown", static_cast<int>(padding));
  }
  return {
      .strides = std::move(strides),
      .dilations = std::move(dilations),
      .padding = padding == schema::Padding::SAME ? ops::Padding::same_upper : ops::Padding::valid};
}

// ---- Weights

// One, or one for each output channel, which is `axis` in the file. They share a zero point.
Scales weight_scales(const Operation& op, std::size_t input, int axis) {
  Scales given = scales_of(op.tensor(input));
  if (!is_byte(op[input].dtype()) || given.scales.empty()) {
    unsupported("the weights are {}, but must be quantized to 8 bits or fewer", op[input].type());
  }
  if (given.scales.size() == 1) return given;
  if (given.axis != axis || given.zeros != Extents(given.zeros.size(), given.zeros[0])) {
    unsupported("the weights' scales must lie along axis {}, and share a zero point", axis);
  }
  ops::expect_count(given.scales.size(), op[input].dim(axis).value(), "the weights' scales");
  return given;
}

// Beside float activations, old converters wrote signed weights as uint8.
ops::Quantized dynamic_weights(const Operation& op, std::size_t input, int axis) {
  const auto [scales, zeros, unused] = weight_scales(op, input, axis);
  if (zeros[0] != 0) unsupported("weights beside float activations must have a zero point of 0");
  const Tensor all = Tensor::from_doubles(DType::float32, {std::ssize(scales)}, scales);
  return {op.builder.emit(Cast{.to = DType::int8, .bitwise = true}, {op[input]}),
          expand(op.builder.constant(all), {op[input].dim(axis)})};
}

// What the convolutions have in common. The weights are input 1.
struct Layer {
  std::size_t x = 0, bias = 2;  // which inputs
  Extents weights_order{};      // from the file's axes to Conv's
  int channel_axis = 0;         // of the weights, in the file
  ActivationFunctionType activation{};
  TensorType sum_type{};
  bool is_depthwise = false;

  Expr arranged(const Expr& weights) const {
    ops::expect_rank(weights, static_cast<int>(weights_order.size()), "the weights");
    return transpose(weights, weights_order);
  }
};

// Convolutions round twice or, where sums have 64 bits, once after a multiplier of 16 bits. A dense
// layer rounds once.
Expr in_integers(const Operation& op, const Layer& layer, const Expr& x, const Conv& geometry) {
  const ops::Coding from = op.coded(layer.x).coding, to = op.result(layer.activation);
  const auto [scales, zeros, axis] = weight_scales(op, 1, layer.channel_axis);
  const Expr bias = op[layer.bias];
  if (bias) ops::expect_integer(bias, "the bias");
  const bool is_dense = geometry.window.kernel.empty();
  const bool has_long_sums =
      !is_dense && from.dtype == DType::int16 &&
      (bias ? bias.dtype() == DType::int64 : layer.sum_type != TensorType::INT32);
  std::vector<Multiplier> multipliers;
  for (const double scale : scales) {
    const double unit = from.dtype == DType::uint8 && !is_dense
                            ? static_cast<float>(from.scale * scale)
                            : from.scale * scale;
    const Multiplier multiplier = ops::to_multiplier(unit / to.scale);
    multipliers.push_back(has_long_sums ? ops::to_16_bits(multiplier) : multiplier);
  }
  const Rounding rounding = is_dense        ? Rounding::half_away
                            : has_long_sums ? Rounding::half_up
                                            : Rounding::twice;
  return ops::integer_layer(
      x, from.zero,
      {geometry, layer.arranged(op[1]), zeros[0], bias, multipliers, to.narrowing(rounding)});
}

// Each image is quantized as it arrives, symmetrically in the plainest case.
Expr with_dynamic_range(const Operation& op, const Layer& layer, const Expr& x,
                        const Conv& geometry) {
  const std::vector<double> scales = weight_scales(op, 1, layer.channel_axis).scales;
  const bool symmetric = scales == std::vector(scales.size(), scales[0]) && geometry.groups == 1 &&
                         !geometry.transposed && !layer.is_depthwise;
  const ops::Quantized given = dynamic_weights(op, 1, layer.channel_axis);
  const Expr weights = ops::by_granularity({layer.arranged(given.values), given.scale},
                                           {geometry.transposed ? 1 : 0}, ops::dequantize);
  return op.builder.emit(
      geometry, {ops::dequantize(ops::quantize_rows(x, 1, symmetric)), weights, op[layer.bias]});
}

Expr convolve(const Operation& op, const Layer& layer, const Expr& x, const Conv& geometry) {
  if (!is_float(x.dtype())) return channels_last(in_integers(op, layer, x, geometry));
  const Expr y =
      is_float(op[1].dtype())
          ? op.builder.emit(geometry, {x, cast(layer.arranged(op[1]), x.dtype()), op[layer.bias]})
          : with_dynamic_range(op, layer, x, geometry);
  return channels_last(activate(y, layer.activation));
}

// ---- Convolutions

Expr forward(const Operation& op, const Layer& layer, const ops::WindowSpec& window) {
  const Expr weights = layer.arranged(op[1]);
  const Expr x = channels_first(op[0], weights.rank());
  const std::int64_t groups =
      x.dim(1).value() / ops::positive(weights.dim(1).value(), "the weights' depth");
  return convolve(op, layer, x, ops::Convolution{window, groups}.of(x, weights));
}

// It undoes the geometry of a convolution from a tensor of the shape in input 0.
Expr backward(const Operation& op, const Layer& layer, const ops::WindowSpec& given) {
  const Expr weights = layer.arranged(op[1]);
  const Expr x = channels_first(op[layer.x], weights.rank());
  const Shape shape = op.dims(0, "the output's shape");
  ops::expect_count(shape.size(), x.rank(), "the output's shape");
  Window window =
      given.over(ops::subshape(shape, 1, x.rank() - 1), to_extents(ops::spatial_dims(weights)));
  for (int i = 0; i < x.rank() - 2; ++i) {
    const Dim reach = (x.dim(2 + i) - 1) * window.strides[i] + window.span(i);
    window.pads_end[i] = reach - window.pads_begin[i] - shape[1 + i];
  }
  return convolve(op, layer, x, {window, 1, /*transposed=*/true});
}

template <class Options>
ops::WindowSpec plane_window(const Options& o) {
  return window_of(o.padding(), {o.stride_h(), o.stride_w()},
                   {o.dilation_h_factor(), o.dilation_w_factor()});
}

ops::WindowSpec volume_window(const schema::Conv3DOptions& o) {
  return window_of(o.padding(), {o.stride_d(), o.stride_h(), o.stride_w()},
                   {o.dilation_d_factor(), o.dilation_h_factor(), o.dilation_w_factor()});
}

Expr conv_2d(const Operation& op, const schema::Conv2DOptions& o) {
  return forward(op,
                 {0, 2, {0, 3, 1, 2}, 0, o.fused_activation_function(), o.quantized_bias_type()},
                 plane_window(o));
}

// The shapes tell the depth multiplier, which converters have got wrong.
Expr depthwise_conv_2d(const Operation& op, const schema::DepthwiseConv2DOptions& o) {
  return forward(op, {0, 2, {3, 0, 1, 2}, 3, o.fused_activation_function(), {}, true},
                 plane_window(o));
}

Expr transpose_conv(const Operation& op, const schema::TransposeConvOptions& o) {
  return backward(op,
                  {2, 3, {3, 0, 1, 2}, 0, o.fused_activation_function(), o.quantized_bias_type()},
                  window_of(o.padding(), {o.stride_h(), o.stride_w()}));
}

Expr conv_3d(const Operation& op, const schema::Conv3DOptions& o) {
  return forward(op, {0, 2, {4, 3, 0, 1, 2}, 4, o.fused_activation_function()}, volume_window(o));
}

Expr conv_3d_transpose(const Operation& op, const schema::Conv3DOptions& o) {
  return backward(op, {2, 3, {4, 3, 0, 1, 2}, 3, o.fused_activation_function()}, volume_window(o));
}

// ---- Products

Expr fully_connected(const Operation& op, const schema::FullyConnectedOptions& o) {
  if (o.weights_format() != 0) unsupported("shuffled weights are not supported");
  ops::expect_rank(op[1], 2, "the weights");
  const Layer layer{0, 2, {0, 1}, 0, o.fused_activation_function()};
  const Dim& depth = op[1].dim(1);
  const Expr x = reshape(op[0], {op[0].size() / max(depth, 1), depth});
  const Expr bias = op[2] && is_float(x.dtype()) ? ops::flattened(op[2]) : Expr();
  const Expr y =
      is_float(x.dtype())
          ? activate(ops::apply(matrix_of(op, 1, o.asymmetric_quantize_inputs()), x, bias),
                     layer.activation)
          : in_integers(op, layer, x, {});
  if (!o.keep_num_dims()) return y;
  return reshape(y, ops::joined(ops::subshape(op[0].shape(), 0, op[0].axis(-1)), {y.dim(1)}));
}

Expr batch_matmul(const Operation& op, const schema::BatchMatMulOptions& o) {
  const auto side = [&](std::size_t input, bool adjoint) {
    ops::expect_rank_at_least(op[input], 2, "each operand");
    return adjoint ? move_axis(op[input], -1, -2) : op[input];
  };
  const Expr a = side(0, o.adj_x()), b = side(1, o.adj_y());
  if (is_float(a.dtype()) && is_float(b.dtype())) return matmul(a, b);
  if (is_float(a.dtype())) {
    const int columns = op[1].axis(o.adj_y() ? -2 : -1);
    return ops::quantized_matmul(ops::quantize_rows(a, a.axis(-1), !o.asymmetric_quantize_inputs()),
                                 {b, dynamic_weights(op, 1, columns).scale});
  }
  const ops::Coding left = op.coded(0).coding, right = op.coded(1).coding;
  const ops::Coded x{a, left}, y{b, right};
  if (op.result_type() == DType::int32) return ops::integer_matmul(x, y, {}, {});
  const Multiplier multiplier =
      ops::to_multiplier(static_cast<double>(left.scale * right.scale) / op.result().scale);
  if (is_byte(a.dtype())) return ops::integer_matmul(x, y, multiplier, op.result().narrowing());
  return ops::integer_matmul(x, y, ops::to_16_bits(multiplier),
                             op.result().narrowing(Rounding::half_up));
}

// ---- Pools and norms

ops::Pooling pooling_of(const schema::Pool2DOptions& o) {
  ops::Pooling pooling{window_of(o.padding(), {o.stride_h(), o.stride_w()})};
  pooling.window.kernel = {o.filter_height(), o.filter_width()};
  return pooling;
}

template <Fn kFunction>
Expr pool_2d(const Operation& op, const schema::Pool2DOptions& o) {
  const Expr x = channels_first(op[0]);
  const auto activation = o.fused_activation_function();
  if (is_float(x.dtype()))
    return channels_last(activate(ops::pool(x, kFunction, pooling_of(o)), activation));
  const ops::Coding to = op.is_quantized() ? op.result(activation) : ops::Coding{x.dtype()};
  if (kFunction == Fn::Mean) {
    return channels_last(
        ops::integer_average_pool({x, to}, pooling_of(o).window.over(ops::spatial_dims(x))));
  }
  const Expr y = channels_last(ops::pool(x, kFunction, pooling_of(o)));
  return activation == ActivationFunctionType::NONE ? y : ops::recode({y, to}, to);
}

Expr l2_pool_2d(const Operation& op, const schema::Pool2DOptions& o) {
  const Expr means = ops::pool(channels_first(op[0] * op[0]), Fn::Mean, pooling_of(o));
  return channels_last(activate(unary(Fn::Sqrt, means), o.fused_activation_function()));
}

Expr l2_normalization(const Operation& op, const schema::L2NormOptions& o) {
  constexpr float kLeastNorm = 1e-6F;
  const Expr norm = ops::l2_norm(op[0], {-1});
  return activate(op[0] / binary(Fn::Max, norm, scalar_like(norm, kLeastNorm)),
                  o.fused_activation_function());
}

Expr local_response(const Operation& op, const schema::LocalResponseNormalizationOptions& o) {
  const Expr x = channels_first(op[0]);
  if (o.radius() < 0) invalid("the radius is negative");
  const std::int64_t size = 2 * std::min<std::int64_t>(o.radius(), x.dim(1).range().max) + 1;
  return channels_last(
      ops::local_response_norm(x, size, static_cast<double>(size) * o.alpha(), o.beta(), o.bias()));
}

// ---- Resizing

template <class Options>
Expr resize(const Operation& op, const Options& o) {
  using enum ops::Resampling::Coordinates;
  constexpr bool kIsLinear = std::is_same_v<Options, schema::ResizeBilinearOptions>;
  ops::expect_rank(op[0], 4, "the input");
  const ops::ResizedAxes axes = ops::by_sizes(op[0], {1, 2}, op.dims(1, "the size"));
  const ops::Grid grid{o.align_corners(), o.half_pixel_centers()};
  if (!kIsLinear) return ops::resize_by_float_steps(op[0], grid, axes);
  if (grid.align_corners && grid.half_pixel)
    invalid("align_corners and half_pixel_centers are both set");
  if (op[0].dtype() == DType::int8 || op[0].dtype() == DType::int16)
    return ops::resize_by_fixed_steps(op[0], grid, axes);
  return ops::resize(op[0],
                     {.filter = ops::Resampling::Filter::linear,
                      .coordinates = grid.align_corners ? align_corners
                                     : grid.half_pixel  ? half_pixel
                                                        : asymmetric},
                     axes);
}

}  // namespace

ops::Matrix matrix_of(const Operation& op, std::size_t input, bool asymmetric_inputs) {
  if (!op[input]) return {};
  ops::expect_rank(op[input], 2, "a matrix of weights");
  if (is_float(op[input].dtype())) return {cast(op[input], op[0].dtype())};
  const ops::Quantized weights = dynamic_weights(op, input, 0);
  return {weights.values, weights.scale, !asymmetric_inputs};
}

Operators layer_operators() {
  using enum schema::BuiltinOperator;
  using enum Integers;
  return {
      {BATCH_MATMUL, {2, 2}, handled, batch_matmul},
      {CONV_2D, {2, 3}, handled, conv_2d},
      {CONV_3D, {2, 3}, floats, conv_3d},
      {CONV_3D_TRANSPOSE, {3, 4}, floats, conv_3d_transpose},
      {DEPTHWISE_CONV_2D, {2, 3}, handled, depthwise_conv_2d},
      {FULLY_CONNECTED, {2, 3}, handled, fully_connected, "no shuffled weights"},
      {TRANSPOSE_CONV, {3, 4}, handled, transpose_conv},

      {AVERAGE_POOL_2D, {1, 1}, handled, pool_2d<Fn::Mean>},
      {L2_NORMALIZATION, {1, 1}, floats, l2_normalization},
      {L2_POOL_2D, {1, 1}, floats, l2_pool_2d},
      {LOCAL_RESPONSE_NORMALIZATION, {1, 1}, floats, local_response},
      {MAX_POOL_2D, {1, 1}, handled, pool_2d<Fn::Max>},

      {RESIZE_BILINEAR,
       {2, 2},
       handled,
       resize<schema::ResizeBilinearOptions>,
       "uint8 goes through floats"},
      {RESIZE_NEAREST_NEIGHBOR, {2, 2}, moved, resize<schema::ResizeNearestNeighborOptions>},
  };
}

}  // namespace nnc::tflite
