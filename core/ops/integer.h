// Integer-only layers: from quantized tensors to quantized tensors, with fixed-point multipliers.
//
// They round as TensorFlow Lite's reference kernels do, which is what such models are converted and
// tested with. Even whether a ratio of scales is taken in float32 shows in the results.
#pragma once

#include "core/ops/convolution.h"

namespace nnc::ops {

// How the integers of a tensor stand for reals: (value - zero) * scale.
struct Coding {
  DType dtype = DType::int8;
  float scale = 1;
  std::int64_t zero = 0;
  Range range = range_of(dtype);  // of a result

  Coding clipped(float low, float high) const;  // to the values that stand for these reals
  Narrowing narrowing(Rounding rounding = Rounding::twice) const;
};

struct Coded {
  Expr values{};
  Coding coding{};
};

Multiplier to_multiplier(double real);
Multiplier to_16_bits(const Multiplier& multiplier);  // the rest of the mantissa is zero

Expr decode(const Coded& x);                   // to float32
Expr encode(const Expr& x, const Coding& to);  // halves go away from zero

Expr requantize(const Requantize& op, const Expr& a, const Expr& b = {});
// x in another coding, times `factor`.
Expr recode(const Coded& x, const Coding& to, float factor = 1,
            Rounding rounding = Rounding::twice);

Expr integer_sum(Fn sum_or_sub, const Coded& a, const Coded& b, const Coding& to,
                 Rounding rounding = Rounding::twice);
Expr integer_product(const Coded& a, const Coded& b, const Coding& to,
                     Rounding rounding = Rounding::twice);
Expr integer_squared_difference(const Coded& a, const Coded& b, const Coding& to);
Expr integer_prelu(const Coded& x, const Coded& slope, const Coding& to);
// The Sum or Mean over sorted axes, which stay with extent 1.
Expr integer_reduce(Fn function, const Coded& x, const Extents& axes, const Coding& to);
// x is [N, C, spatial...], and keeps its coding. Padding does not count.
Expr integer_average_pool(const Coded& x, const Window& window);
// The same in another coding, where padding counts, and halves go to the even neighbour.
Expr integer_window_mean(const Coded& x, const Window& window, const Coding& to);

struct IntegerLayer {
  Conv geometry{};  // without spatial axes for a dense layer
  Expr weights{};   // int8 or uint8, shaped as Conv's
  std::int64_t weights_zero = 0;
  Expr bias{};                            // int32 or int64
  std::vector<Multiplier> multipliers{};  // one, or one for each channel; none keeps the sums
  Narrowing narrowing{};
};
// Exact, even where the sums of an int16 input need more than 32 bits.
Expr integer_layer(const Expr& x, std::int64_t x_zero, IntegerLayer layer);
// The int32 product of the two, shaped as MatMul's, less their zero points, in `to`.
Expr integer_matmul(const Coded& a, const Coded& b, const Multiplier& multiplier,
                    const Narrowing& narrowing);

}  // namespace nnc::ops
