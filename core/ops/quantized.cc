#include "core/ops/quantized.h"

#include <cmath>

#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

Expr float_zero(const Expr& zero, Builder& builder) {
  return zero ? cast(zero, DType::float32) : builder.scalar(DType::float32, 0);
}

Expr arranged(const Expr& parameter, const Shape& expected, const Shape& wanted,
              std::string_view what) {
  if (!parameter) return {};
  expect_shape(parameter, expected, what);
  return reshape(parameter, wanted);
}

}  // namespace

Expr per_channel(const Expr& values, const Dim& channels, const Shape& shape) {
  if (!values) return {};
  if (values.size() == 1) return reshape(values, {});
  return reshape(expect_broadcast_to(flattened(values), {channels}, "the per-channel values"),
                 shape);
}

Expr quantize(const Expr& x, const Expr& scale, const Expr& zero, DType to, bool saturate) {
  Builder& builder = x.builder();
  const Expr offset = float_zero(zero, builder);
  if (is_quantizable(to) && x.dtype() == DType::float32)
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
  const DType dtype = x.values.dtype();
  const bool packs = x.values.constant() && is_integer(dtype) && bit_width(dtype) < 8;
  if (is_quantizable(dtype) || packs) return builder.emit(Dequantize{}, {x.values, scale, zero});
  return (cast(x.values, DType::float32) - zero) * scale;
}

Quantized quantize_dynamically(const Expr& x) {
  const Exprs parts = x.builder().emit_all(QuantizeToSpan{}, {x});
  return {parts[0], parts[1], parts[2]};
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
