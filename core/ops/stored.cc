#include "core/ops/stored.h"

#include <algorithm>
#include <cmath>

namespace nnc::ops {

void Scales::check(DType dtype) const {
  expect_count(zeros.size(), scales.size(), "the zero points");
  const Range range = range_of(is_integer(dtype) && bit_width(dtype) <= 32 ? dtype : DType::int32);
  for (std::size_t i = 0; i < scales.size(); ++i) {
    if (std::isfinite(scales[i]) && scales[i] >= 0 && range.contains(zeros[i])) continue;
    invalid("{} cannot have the scale {} and the zero point {}", dtype, scales[i], zeros[i]);
  }
}

Coding Scales::coding(DType dtype) const {
  if (scales.size() != 1 || scales[0] == 0 || !is_integer(dtype) || bit_width(dtype) > 32) {
    unsupported("expected integers with one positive scale, but found {} with {}", dtype,
                scales.size() == 1 ? fmt::format("the scale {}", scales[0])
                                   : fmt::format("{} scales", scales.size()));
  }
  return {dtype, static_cast<float>(scales[0]), zeros[0]};
}

bool Stored::is_quantized() const {
  return values && (is_byte(values.dtype()) || values.dtype() == DType::int16) &&
         std::ranges::any_of(scales, [](double scale) { return scale > 0; });
}

Expr Stored::real() const {
  if (!is_quantized()) return values;
  Builder& builder = values.builder();
  const Extents count = scales.size() == 1 ? Extents{} : Extents{std::ssize(scales)};
  return by_granularity(
      {values, builder.constant(Tensor::from_doubles(DType::float32, count, scales)),
       builder.constant(Tensor::from_integers(values.dtype(), count, zeros))},
      {axis}, dequantize);
}

Expr Stored::zero() const {
  return scalar_like(values, is_quantized() ? static_cast<double>(coded().coding.zero) : 0);
}

Stored Stored::transposed(const Extents& order) const {
  expect_rank(values, static_cast<int>(order.size()), "an operand");
  Stored result = with(transpose(values, order));
  result.axis = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  return result;
}

void Stored::check_as_weights(int channels) const {
  if (!is_byte(values.dtype()) || scales.empty()) {
    unsupported("the weights are {}, but must be quantized to 8 bits or fewer", values.type());
  }
  if (scales.size() == 1) return;
  if (axis != channels || zeros != Extents(zeros.size(), zeros[0])) {
    unsupported("the weights' scales must be by output channel, and share a zero point");
  }
  expect_count(scales.size(), values.dim(channels).value(), "the weights' scales");
}

// Old converters wrote these signed weights as uint8.
Quantized Stored::dynamic_weights(int channels) const {
  check_as_weights(channels);
  if (zeros[0] != 0) unsupported("weights beside float activations must have a zero point of 0");
  Builder& builder = values.builder();
  const Tensor all = Tensor::from_doubles(DType::float32, {std::ssize(scales)}, scales);
  return {builder.emit(Cast{.to = DType::int8, .bitwise = true}, {values}),
          expand(builder.constant(all), {values.dim(channels)})};
}

Coding Wanted::coding() const {
  const Coding whole = Scales::coding(dtype);
  const auto [function, low, high] = activation;
  if (function == Fn::Identity) return whole;
  if (function != Fn::Relu && function != Fn::Clip)
    unsupported("integers cannot have a fused {}", function);
  return whole.clipped(low, function == Fn::Relu ? HUGE_VALF : high);
}

Expr Wanted::activated(const Expr& x) const {
  if (activation.fn != Fn::Clip || is_float(x.dtype())) return unary(activation, x);
  const Expr raised = binary(Fn::Max, x, scalar_like(x, activation.alpha));
  return binary(Fn::Min, raised, scalar_like(x, activation.beta));
}

}  // namespace nnc::ops
