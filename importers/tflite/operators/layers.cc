// Products, convolutions, pools and resizing. Images are [N, spatial..., C].
#include <algorithm>

#include "core/ops/normalization.h"
#include "importers/tflite/operator.h"

namespace nnc::tflite {
namespace {

ops::Stored image(const Operation& op, std::size_t input = 0) {
  return op.stored(input).with(move_axis(op[input], -1, 1));
}
Expr channels_last(const Expr& y) { return move_axis(y, 1, -1); }

template <class Options>
ops::WindowSpec window_of(const Options& o, const Extents& dilations = {}) {
  using enum schema::Padding;
  if (o.padding() != SAME && o.padding() != VALID) unsupported("its padding is unknown");
  const auto padding = o.padding() == SAME ? ops::Padding::same_upper : ops::Padding::valid;
  return {{}, {o.stride_h(), o.stride_w()}, dilations, {}, padding};
}

// ---- Convolutions. `order` takes the axes of the weights, which are input 1, to Conv's.

template <class Options>
ops::WindowSpec dilated_window(const Options& o) {
  ops::WindowSpec window = window_of(o, {o.dilation_h_factor(), o.dilation_w_factor()});
  if constexpr (std::is_same_v<Options, schema::Conv3DOptions>) {
    window.strides.insert(window.strides.begin(), o.stride_d());
    window.dilations.insert(window.dilations.begin(), o.dilation_d_factor());
  }
  return window;
}

template <class Options>
Expr forward(const Operation& op, const Options& o, const Extents& order, any::LayerRules rules) {
  const ops::Stored x = image(op), weights = op.stored(1).transposed(order);
  const std::int64_t depth = ops::positive(weights.values.dim(1).value(), "the weights' depth");
  const Conv geometry = ops::Convolution{dilated_window(o), x.values.dim(1).value() / depth}.of(
      x.values, weights.values);
  rules.symmetric &= geometry.groups == 1;
  return channels_last(any::convolution(x, weights, op[2], geometry,
                                        op.result(o.fused_activation_function()), rules));
}

// Input 0 is the shape of the result.
Expr backward(const Operation& op, const ops::WindowSpec& window, const Extents& order,
              const ops::Wanted& result, bool has_short_sums) {
  const ops::Stored x = image(op, 2), weights = op.stored(1).transposed(order);
  const Conv geometry = ops::undoing(window, ops::subshape(op.dims(0), 1, order.size() - 1),
                                     x.values, weights.values);
  return channels_last(
      any::convolution(x, weights, op[3], geometry, result, {has_short_sums, false}));
}

// Float activations are quantized symmetrically only beside weights of one scale.
Expr conv_2d(const Operation& op, const schema::Conv2DOptions& o) {
  const std::vector<double> scales = op.stored(1).scales;
  const bool has_one_scale =
      std::ranges::adjacent_find(scales, std::not_equal_to()) == scales.end();
  return forward(op, o, {0, 3, 1, 2},
                 {o.quantized_bias_type() == schema::TensorType::INT32, has_one_scale});
}

// The shapes tell the depth multiplier, which converters have got wrong.
Expr depthwise_conv_2d(const Operation& op, const schema::DepthwiseConv2DOptions& o) {
  return forward(op, o, {3, 0, 1, 2}, {.symmetric = false});
}

Expr transpose_conv(const Operation& op, const schema::TransposeConvOptions& o) {
  return backward(op, window_of(o), {3, 0, 1, 2}, op.result(o.fused_activation_function()),
                  o.quantized_bias_type() == schema::TensorType::INT32);
}

Expr conv_3d(const Operation& op, const schema::Conv3DOptions& o) {
  return forward(op, o, {4, 3, 0, 1, 2}, {});
}

Expr conv_3d_transpose(const Operation& op, const schema::Conv3DOptions& o) {
  return backward(op, dilated_window(o), {4, 3, 0, 1, 2}, op.result(o.fused_activation_function()),
                  false);
}

// ---- Products

Expr fully_connected(const Operation& op, const schema::FullyConnectedOptions& o) {
  if (o.weights_format() != 0) unsupported("shuffled weights are not supported");
  const Dim& depth = op[1].dim(1);
  const ops::Stored rows = op.stored().with(reshape(op[0], {op[0].size() / max(depth, 1), depth}));
  const Expr y = any::dense(rows, op.stored(1), op[2] ? ops::flattened(op[2]) : Expr(),
                            op.result(o.fused_activation_function()),
                            {.symmetric = !o.asymmetric_quantize_inputs()});
  if (!o.keep_num_dims()) return y;
  return reshape(y, ops::joined(ops::subshape(op[0].shape(), 0, op[0].axis(-1)), {y.dim(1)}));
}

Expr batch_matmul(const Operation& op, const schema::BatchMatMulOptions& o) {
  const auto side = [&](std::size_t input, bool is_adjoint) {
    Extents order = ops::axis_range(0, op[input].rank());
    if (is_adjoint) std::swap(order[op[input].axis(-2)], order.back());
    return op.stored(input).transposed(order);
  };
  return any::matmul(side(0, o.adj_x()), side(1, o.adj_y()), op.result(),
                     {.symmetric = !o.asymmetric_quantize_inputs()});
}

// ---- Pools, norms and resizing

ops::Pooling pooling_of(const schema::Pool2DOptions& o) {
  ops::Pooling pooling{window_of(o)};
  pooling.window.kernel = {o.filter_height(), o.filter_width()};
  return pooling;
}

template <Fn kFunction>
Expr pool_2d(const Operation& op, const schema::Pool2DOptions& o) {
  return channels_last(
      any::pool(kFunction, image(op), pooling_of(o), op.result(o.fused_activation_function())));
}

Expr l2_pool_2d(const Operation& op, const schema::Pool2DOptions& o) {
  const Expr means = ops::pool(move_axis(op[0] * op[0], -1, 1), Fn::Mean, pooling_of(o));
  return channels_last(op.result(o.fused_activation_function()).activated(unary(Fn::Sqrt, means)));
}

Expr l2_normalization(const Operation& op, const schema::L2NormOptions& o) {
  constexpr float kLeastNorm = 1e-6F;
  const Expr norm = binary(Fn::Max, ops::l2_norm(op[0], {-1}), scalar_like(op[0], kLeastNorm));
  return op.result(o.fused_activation_function()).activated(op[0] / norm);
}

Expr local_response(const Operation& op, const schema::LocalResponseNormalizationOptions& o) {
  const std::int64_t size = 2 * std::min<std::int64_t>(o.radius(), op[0].dim(-1).range().max) + 1;
  const double alpha = static_cast<double>(size) * o.alpha();
  return channels_last(ops::local_response_norm(image(op).values, size, alpha, o.beta(), o.bias()));
}

template <class Options, auto kRecipe>
Expr resize(const Operation& op, const Options& o) {
  ops::expect_rank(op[0], 4, "the input");
  return kRecipe(op[0], {o.align_corners(), o.half_pixel_centers()},
                 ops::by_sizes(op[0], {1, 2}, op.dims(1)));
}

constexpr auto kBilinear = resize<schema::ResizeBilinearOptions, any::resize_linearly>;
constexpr auto kNearest = resize<schema::ResizeNearestNeighborOptions, ops::resize_by_float_steps>;

}  // namespace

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
      {RESIZE_BILINEAR, {2, 2}, handled, kBilinear, "uint8 through floats"},
      {RESIZE_NEAREST_NEIGHBOR, {2, 2}, moved, kNearest},
  };
}

}  // namespace nnc::tflite
