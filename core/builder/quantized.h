// Builds quantization, and products of quantized tensors, for importers and passes alike.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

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

// These take 8-bit values. They give float32, or int32 without scales. An int32 `bias` is added
// before scaling, and a float32 one after.
Expr quantized_matmul(const Quantized& a, const Quantized& b, const Expr& bias = {});
// x has one scale and zero point. The weights' may be vectors, with one for each output channel.
Expr quantized_conv(const Conv& op, const Quantized& x, const Quantized& weights,
                    const Expr& bias = {});

}  // namespace nnc
