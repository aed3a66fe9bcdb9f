// Quantization, and products of quantized tensors.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// Stands for (values - zero) * scale. The last two broadcast to the first, and may be omitted.
struct Quantized {
  Expr values{};
  Expr scale{};
  Expr zero{};
};

// To any integer or narrow float type. Halves go to the even neighbour.
Expr quantize(const Expr& x, const Expr& scale, const Expr& zero, DType to, bool saturate = true);
Expr dequantize(const Quantized& x);  // to float32
// To uint8, over the range from x's least element to its greatest, widened to hold zero.
Quantized quantize_dynamically(const Expr& x);

// Rounds x to one of `levels` evenly spaced values of an interval, and gives that of another.
struct Interval {
  Expr low, high;  // which broadcast to x
};
Expr fake_quantize(const Expr& x, const Interval& from, const Interval& to, std::int64_t levels);

// Which elements share a scale and zero point: all, those at a position on an axis, or a block.
struct Granularity {
  std::int64_t axis = 1;
  std::int64_t block_size = 0;
};

// Calls `convert` with the parameters of x arranged to broadcast to its values.
Expr by_granularity(const Quantized& x, const Granularity& granularity,
                    const std::function<Expr(const Quantized&)>& convert);

// One value, or one for each of `channels`, which then take `shape`.
Expr per_channel(const Expr& values, const Dim& channels, const Shape& shape);

// These take 8-bit values, or int16 on the left. They give float32, or int32 without scales. An
// int32 `bias` is added before scaling, and a float32 one after. For a narrowing to 8 or 16 bits,
// the scales and a float32 bias are in steps of the result, and halves go to the even neighbour.
Expr quantized_matmul(const Quantized& a, const Quantized& b, const Expr& bias = {},
                      const Narrowing& to = {});
// x has one scale and zero point. The weights' may be vectors, with one for each output channel.
Expr quantized_conv(const Conv& op, const Quantized& x, const Quantized& weights,
                    const Expr& bias = {}, const Narrowing& to = {});

// Computes one of those in steps of the result's scale, so that it is multiplied once, and rounds
// it to the type of `zero`, or else of a.
using QuantizedProduct = std::function<Expr(const Quantized&, const Quantized&, const Narrowing&)>;
Expr requantized(Quantized a, Quantized b, const Expr& scale, const Expr& zero,
                 const QuantizedProduct& product);

}  // namespace nnc::ops
