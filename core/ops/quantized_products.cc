// Products of quantized tensors whose scales are tensors too.
#include "core/analysis/shape_inference.h"
#include "core/ops/quantized.h"
#include "core/ops/wide_sums.h"

namespace nnc::ops {
namespace {

Expr as_type(const Expr& x, DType to) { return x ? cast(x, to) : Expr(); }

Quantized with_int32_zero(const Quantized& x) {
  return {x.values, x.scale, as_type(x.zero, DType::int32)};
}

// What follows the sums of a product.
struct SumScaling {
  SumScaling(const Quantized& a, const Quantized& b, const Expr& bias)
      : scale(a.scale ? cast(a.scale, DType::float32) * cast(b.scale, DType::float32) : Expr()) {
    (bias && bias.dtype() == DType::int32 ? offset : shift) = bias;
  }

  Expr fused(const Op& product, const Quantized& a, const Quantized& b) const {
    return a.values.builder().emit(product,
                                   {a.values, b.values, a.zero, b.zero, offset, scale, shift});
  }

  // The same in separate steps.
  Expr after(Expr sums, const Narrowing& to) const {
    if (offset) sums = sums + cast(offset, sums.dtype());
    if (!scale) return cast(sums, DType::int32);
    Expr real = cast(sums, DType::float32) * scale;
    if (shift) real = real + shift;
    if (to.to == DType::int32) return real;
    const Expr steps = unary(Fn::Round, real) + static_cast<double>(to.zero);
    return cast(unary(Fn::Clip, steps, static_cast<float>(to.low), static_cast<float>(to.high)),
                to.to);
  }

  Expr offset, scale, shift;
};

}  // namespace

Expr quantized_matmul(const Quantized& a, const Quantized& b, const Expr& bias,
                      const Narrowing& to) {
  if (b.values.rank() == 1) {
    return squeeze(quantized_matmul(a, {unsqueeze(b.values, {1}), b.scale, b.zero}, bias, to),
                   {-1});
  }
  if (a.values.rank() == 1) {
    return squeeze(quantized_matmul({unsqueeze(a.values, {0}), a.scale, a.zero}, b, bias, to),
                   {-2});
  }
  const Quantized left = with_int32_zero(a), right = with_int32_zero(b);
  const SumScaling scaling(a, b, bias);
  if (scaling.scale && !sums_fit(left, right, b.values.rank() - 1, scaling.offset)) {
    return scaling.after(wide_sums(IntegerMatMul{}, left, right, a.values.dim(-1)), to);
  }
  // The kernel scales and adds by column. What varies by row is left for later.
  const auto varies_by_row = [](const Expr& x) { return x && x.rank() >= 2 && x.dim(-2) != 1; };
  if (!varies_by_row(scaling.scale) && !varies_by_row(bias)) {
    return scaling.fused(IntegerMatMul{.narrowing = to}, left, right);
  }
  return scaling.after(
      a.values.builder().emit(IntegerMatMul{}, {a.values, b.values, left.zero, right.zero}), to);
}

Expr quantized_conv(const Conv& op, const Quantized& x, const Quantized& weights, const Expr& bias,
                    const Narrowing& to) {
  // Inference checks the operands, and gives the shape.
  Value input{.type = {DType::float32, x.values.shape()}};
  Value kernel{.type = {DType::float32, weights.values.shape()}};
  const Dim channels = infer_types(op, std::vector{&input, &kernel}).types[0].shape[1];
  if (bias) x.values.builder().require_equal(bias.size(), channels, "the size of the bias");
  const auto vector = [&](const Expr& values) { return per_channel(values, channels, {channels}); };
  const Quantized left = with_int32_zero(
      {x.values, as_scalar(x.scale, "the input's scale"), as_scalar(x.zero, "its zero point")});
  const Quantized right =
      with_int32_zero({weights.values, vector(weights.scale), vector(weights.zero)});
  SumScaling scaling(left, right, vector(bias));
  IntegerConv product{op.window, op.groups, op.transposed};
  if (!scaling.scale || sums_fit(left, right, op.transposed ? 1 : 0, scaling.offset)) {
    product.narrowing = to;
    return scaling.fused(product, left, right);
  }
  Shape column(x.values.rank() - 1, 1);
  column[0] = channels;
  for (Expr* values : {&scaling.offset, &scaling.scale, &scaling.shift}) {
    *values = per_channel(*values, channels, column);
  }
  return scaling.after(wide_sums(product, left, right, weights.values.size() / max(channels, 1)),
                       to);
}

Expr requantized(Quantized a, Quantized b, const Expr& scale, const Expr& zero,
                 const QuantizedProduct& product) {
  const DType to = zero ? zero.dtype() : a.values.dtype();
  if (!is_byte(to)) unsupported("a quantized result must be int8 or uint8, but is {}", to);
  // The product of two usual scales underflows in float16.
  b.scale = widened(a.scale) * widened(b.scale) / widened(scale);
  a.scale = scalar_like(b.scale, 1);
  if (zero && (!zero.constant() || zero.size() != 1)) {
    const Expr steps = product(a, b, {});
    return quantize(steps, scalar_like(steps, 1), zero, to);
  }
  const auto known = static_cast<std::int64_t>(zero ? zero.constant()->to_doubles()[0] : 0);
  return product(a, b,
                 {.to = to, .zero = known, .low = range_of(to).min, .high = range_of(to).max});
}

}  // namespace nnc::ops
