#include "core/ops/quantized.h"

#include <cmath>

#include "core/analysis/shape_inference.h"
#include "core/ops/convolution.h"
#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

constexpr double kByteRange = 255;

Expr cast_if_given(const Expr& x, DType to) { return x ? cast(x, to) : Expr(); }

Expr float_zero(const Expr& zero, Builder& builder) {
  return zero ? cast(zero, DType::float32) : builder.scalar(DType::float32, 0);
}

Expr scale_product(const Quantized& a, const Quantized& b) {
  return a.scale ? cast(a.scale, DType::float32) * cast(b.scale, DType::float32) : Expr();
}

bool is_int32(const Expr& x) { return x && x.dtype() == DType::int32; }

Expr arranged(const Expr& parameter, const Shape& expected, const Shape& wanted,
              std::string_view what) {
  if (!parameter) return {};
  expect_shape(parameter, expected, what);
  return reshape(parameter, wanted);
}

// One value, or one for each of `channels`, which then take `shape`.
Expr per_channel(const Expr& values, const Dim& channels, const Shape& shape) {
  if (!values) return {};
  if (values.size() == 1) return reshape(values, {});
  return reshape(expect_broadcast_to(flattened(values), {channels}, "the per-channel values"),
                 shape);
}

// Float32 adds this many products of two differences of bytes exactly.
constexpr std::int64_t kExactFloatDepth = (1 << 24) / (255 * 255);

// Small groups would leave the integer kernel's vectors empty.
Expr conv_in_floats(const Conv& op, const Quantized& x, const Quantized& weights,
                    const Expr& bias) {
  Builder& builder = x.values.builder();
  const Dim& channels = weights.values.dim(0);
  Shape column(weights.values.rank(), 1);
  column[0] = channels;
  const Expr one = builder.scalar(DType::float32, 1);
  const Expr sums = builder.emit(
      op, {dequantize({x.values, one, x.zero}),
           dequantize({weights.values, one, per_channel(weights.zero, channels, column)}),
           is_int32(bias) ? cast(bias, DType::float32) : Expr()});
  if (!x.scale) return cast(sums, DType::int32);
  column.pop_back();
  const Expr scaled = sums * per_channel(scale_product(x, weights), channels, column);
  return bias && !is_int32(bias) ? scaled + per_channel(bias, channels, column) : scaled;
}

// x [N, G * C, spatial...] as [G, N, positions..., taps..., C].
Expr patches(const Conv& op, const Quantized& x) {
  const Shape none(kFirstSpatialAxis, 0);
  const Expr padded =
      pad(x.values, joined(none, op.window.pads_begin), joined(none, op.window.pads_end),
          cast_if_given(x.zero, x.values.dtype()));
  const Expr taps = windows_of(padded, op.window);
  Shape grouped = taps.shape();
  grouped[1] = grouped[1] / op.groups;
  grouped.insert(grouped.begin() + 1, op.groups);
  return move_axis(move_axis(reshape(taps, grouped), 2, -1), 1, 0);
}

}  // namespace

Expr quantize(const Expr& x, const Expr& scale, const Expr& zero, DType to, bool saturate) {
  Builder& builder = x.builder();
  const Expr offset = float_zero(zero, builder);
  if (is_byte(to) && x.dtype() == DType::float32)
    return builder.emit(Quantize{to}, {x, scale, offset});
  const Expr steps = cast(x / scale, DType::float32);
  if (is_float(to)) return builder.emit(Cast{to, saturate}, {steps + offset});
  const double count = std::ldexp(1, bit_width(to));
  const double lowest = category(to) == Category::signed_integer ? -count / 2 : 0;
  return cast(unary(Fn::Clip, unary(Fn::Round, steps) + offset, static_cast<float>(lowest),
                    static_cast<float>(lowest + count - 1)),
              to);
}

Expr dequantize(const Quantized& x) {
  Builder& builder = x.values.builder();
  const Expr scale = cast(x.scale, DType::float32);
  const Expr zero = float_zero(x.zero, builder);
  if (is_byte(x.values.dtype())) return builder.emit(Dequantize{}, {x.values, scale, zero});
  return (cast(x.values, DType::float32) - zero) * scale;
}

Quantized quantize_dynamically(const Expr& x) {
  const Extents all = axis_range(0, x.rank());
  const Expr below = unary(Fn::Relu, -reduce(Fn::Min, x, all, /*keep_axes=*/false));
  const Expr range = unary(Fn::Relu, reduce(Fn::Max, x, all, /*keep_axes=*/false)) + below;
  const Expr scale = select(range <= 0, scalar_like(x, 1), range / kByteRange);
  const Expr zero = unary(Fn::Round, below / scale);
  return {quantize(x, scale, zero, DType::uint8), scale, cast(zero, DType::uint8)};
}

Expr by_granularity(const Quantized& x, const Granularity& granularity,
                    const std::function<Expr(const Quantized&)>& convert) {
  const std::int64_t block_size = granularity.block_size;
  expect_float(x.scale, "the scale");
  const bool has_axis = granularity.axis < x.values.rank();
  if (x.scale.size() == 1 || (!has_axis && x.scale.size().range().contains(1))) {
    return convert(
        {x.values, as_scalar(x.scale, "the scale"), as_scalar(x.zero, "the zero point")});
  }
  const int axis = x.values.axis(granularity.axis);
  const Dim& length = x.values.dim(axis);
  if (block_size == 0) {
    Shape along(x.values.rank() - axis, 1);
    along[0] = length;
    expect_rank(x.scale, 1, "the scale");
    if (x.zero)
      x.zero.builder().require_equal(x.zero.size(), x.scale.size(), "the size of the zero point");
    return convert(
        {x.values, per_channel(x.scale, length, along), per_channel(x.zero, length, along)});
  }

  // Blocks get an axis of their own, once the last is filled up.
  Shape blocks = x.values.shape();
  blocks[axis] = ceil_div(length, block_size);
  Shape split = blocks;
  split.insert(split.begin() + axis + 1, 1);
  const Expr scale = arranged(x.scale, blocks, split, "the scale");
  const Expr zero = arranged(x.zero, blocks, split, "the zero point");
  split[axis + 1] = block_size;
  const Expr filled = pad_axis(x.values, axis, 0, blocks[axis] * block_size - length);
  return slice(reshape(convert({reshape(filled, split), scale, zero}), filled.shape()), axis, 0,
               length);
}

Expr quantized_matmul(const Quantized& a, const Quantized& b, const Expr& bias) {
  if (b.values.rank() == 1)
    return squeeze(quantized_matmul(a, {unsqueeze(b.values, {1}), b.scale, b.zero}, bias), {-1});
  if (a.values.rank() == 1)
    return squeeze(quantized_matmul({unsqueeze(a.values, {0}), a.scale, a.zero}, b, bias), {-2});

  // The kernel scales and adds by column. What varies by row is left for later.
  const auto varies_by_row = [](const Expr& x) { return x && x.rank() >= 2 && x.dim(-2) != 1; };
  const Expr scale = scale_product(a, b);
  const bool fused = !varies_by_row(scale) && !varies_by_row(bias);
  Exprs in{a.values, b.values, cast_if_given(a.zero, DType::int32),
           cast_if_given(b.zero, DType::int32)};
  if (fused)
    in.insert(in.end(), {is_int32(bias) ? bias : Expr(), scale, is_int32(bias) ? Expr() : bias});
  Expr result = a.values.builder().emit(IntegerMatMul{}, in);
  if (fused) return result;
  if (is_int32(bias)) result = result + bias;
  if (scale) result = cast(result, DType::float32) * scale;
  return bias && !is_int32(bias) ? result + bias : result;
}

Expr quantized_conv(const Conv& op, const Quantized& x, const Quantized& weights,
                    const Expr& bias) {
  Builder& builder = x.values.builder();
  // Inference checks the operands, and gives the shape.
  Value input{.type = {DType::float32, x.values.shape()}};
  Value kernel{.type = {DType::float32, weights.values.shape()}};
  const Shape shape = infer_types(op, std::vector{&input, &kernel}).types[0].shape;
  const Dim& channels = shape[1];
  const Dim depth = product(std::span(weights.values.shape()).subspan(1));
  if (bias) builder.require_equal(bias.size(), channels, "the size of the bias");
  if (op.groups > 1 && provably_le(depth, kExactFloatDepth))
    return conv_in_floats(op, x, weights, bias);

  const Dim width = channels / op.groups;
  const auto by_column = [&](const Expr& values) {
    return per_channel(values, channels, {op.groups, 1, width});
  };
  Shape grouped{op.groups, shape[0]};
  grouped.insert(grouped.end(), shape.begin() + kFirstSpatialAxis, shape.end());
  const Expr rows =
      reshape(patches(op, x), {op.groups, product(std::span(grouped).subspan(1)), depth});
  const Expr columns =
      move_axis(reshape(move_axis(weights.values, 1, -1), {op.groups, width, depth}), 1, 2);
  const Expr products = quantized_matmul(
      {rows, x.scale, x.zero}, {columns, by_column(weights.scale), by_column(weights.zero)},
      by_column(bias));
  grouped.push_back(width);
  return reshape(move_axis(move_axis(reshape(products, grouped), 0, 1), -1, 2), shape);
}

Expr requantized(Quantized a, Quantized b, const Expr& scale, const Expr& zero,
                 const std::function<Expr(const Quantized&, const Quantized&)>& product) {
  // The product of two usual scales underflows in float16.
  b.scale = widened(a.scale) * widened(b.scale) / widened(scale);
  a.scale = scalar_like(b.scale, 1);
  const Expr steps = product(a, b);
  const DType to = zero ? zero.dtype() : a.values.dtype();
  if (!is_byte(to)) unsupported("a quantized result must be int8 or uint8, but is {}", to);
  return quantize(steps, scalar_like(steps, 1), zero, to);
}

Expr fake_quantize(const Expr& x, const Interval& from, const Interval& to, std::int64_t levels) {
  expect_float(x, "the input");
  if (levels < 2) invalid("there must be 2 levels or more, not {}", levels);
  const auto bound = [&](const Expr& value) {
    return widened(expect_broadcast_to(value, x.shape(), "each bound"));
  };
  const Expr wide = widened(x), low = bound(from.low), high = bound(from.high);
  const Expr first = bound(to.low), last = bound(to.high);
  const auto steps = static_cast<double>(levels - 1);
  const Expr level = unary(Fn::Round, (wide - low) / (high - low) * steps);
  const Expr inside = level * ((last - first) / steps) + first;
  return cast(select(wide <= binary(Fn::Min, low, high), first,
                     select(binary(Fn::Max, low, high) < wide, last, inside)),
              x.dtype());
}

}  // namespace nnc::ops
