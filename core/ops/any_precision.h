// Operators that compute as their operands are stored: in floats, in integers from end to end, or
// with 8-bit weights and activations that are quantized as they arrive.
#pragma once

#include "core/ops/pooling.h"
#include "core/ops/stepped_resize.h"
#include "core/ops/stored.h"

namespace nnc::ops::any_precision {

// ---- Of each element

Expr convert(const Stored& x, const Wanted& to);  // from floats or from other scales
// Integers in the scale of `to`, so that they can be joined with others.
Expr in_scale_of(const Stored& x, const Wanted& to);
Expr activate(const Stored& x, const Wanted& to);  // by the ReLU or the clip of `to`
Expr squash(Fn sigmoid_or_tanh, const Stored& x, const Wanted& to);
Expr leaky_relu(const Stored& x, float slope, const Wanted& to);
Expr hard_swish(const Stored& x, const Wanted& to);

// With `may_shift`, int16 operands whose scales are all powers of two are only shifted.
Expr sum(Fn sum_or_sub, const Stored& a, const Stored& b, const Wanted& to, bool may_shift = false);
Expr product(const Stored& a, const Stored& b, const Wanted& to);
Expr squared_difference(const Stored& a, const Stored& b, const Wanted& to);
Expr prelu(const Stored& x, const Stored& slope, const Wanted& to);
Expr compare(Fn comparison, const Stored& a, const Stored& b);

// ---- Along axes

// An axis may be listed twice. Max and Min keep the scale of x.
Expr reduce(Fn function, const Stored& x, Extents axes, bool keep_axes, const Wanted& to);
Expr softmax(const Stored& x, float beta, const Wanted& to);  // of beta * x, along the last axis
// Rows of quantized weights become floats once they are picked, if `to` says so.
Expr look_up_rows(const Stored& table, const Expr& indices, const Wanted& to);

// ---- Layers. Images are [N, C, spatial...], and weights are shaped as Conv's.

struct LayerRules {
  bool has_short_sums = false;  // of int16, in 32 bits, where there is no bias to tell
  bool symmetric = true;        // how float activations are quantized; see quantize_rows
};
Expr convolution(const Stored& x, const Stored& weights, const Expr& bias, const Conv& geometry,
                 const Wanted& to, const LayerRules& rules);
// x [rows, K], weights [M, K]
Expr dense(const Stored& x, const Stored& weights, const Expr& bias, const Wanted& to,
           const LayerRules& rules);
Expr matmul(const Stored& a, const Stored& b, const Wanted& to, const LayerRules& rules);

Expr pool(Fn max_or_mean, const Stored& x, const Pooling& how,
          const Wanted& to);  // keeps the scale
Expr resize_linearly(const Expr& x, const Grid& grid, const ResizedAxes& axes);

}  // namespace nnc::ops::any_precision
