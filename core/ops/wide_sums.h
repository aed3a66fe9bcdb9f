// Integer products whose sums may need more than 32 bits, as those of int16 activations can.
#pragma once

#include "core/ops/quantized.h"

namespace nnc::ops {

// Whether no input can take a sum past 32 bits. Each of the weights' columns lies on `column_axis`.
// Sums of bytes and an int32 bias are taken to fit, since formats define them in 32 bits.
bool sums_fit(const Quantized& a, const Quantized& weights, int column_axis, const Expr& bias);

// The exact int64 sums of an IntegerProduct, from those of a's two bytes. Zero points are int32.
Expr wide_sums(const Op& product, const Quantized& a, const Quantized& weights, const Dim& depth);

}  // namespace nnc::ops
