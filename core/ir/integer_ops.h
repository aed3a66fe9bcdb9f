// The op classes of integer-only arithmetic. Their results are the same on every target.
//
// ops.h includes this, and says how to read the comments.
#pragma once

#include "core/ir/op.h"
#include "core/ir/window.h"
#include "kernels/fixed_point.h"
#include "runtime/dtype.h"
#include "runtime/function.h"

namespace nnc {

using kernels::Rounding;

// The values of an integer type of at most 32 bits.
inline Range range_of(DType dtype) {
  const std::int64_t count = std::int64_t{1} << bit_width(dtype);
  const std::int64_t least = category(dtype) == Category::signed_integer ? -count / 2 : 0;
  return {least, least + count - 1};
}

// mantissa * 2^(shift - 31), with a shift from -31 to 30. The default is one.
struct Multiplier {
  std::int32_t mantissa = 1 << 30;
  int shift = 1;
  bool operator==(const Multiplier&) const = default;
};

// How an integer times a multiplier becomes a result: it is rounded, `zero` is added, and that is
// clamped. The rounded product must fit in 32 bits.
struct Narrowing {
  DType to = DType::int32;  // or int8, uint8 or int16, like the inputs of these ops
  Rounding rounding = Rounding::half_up;
  std::int64_t zero = 0;
  std::int64_t low = INT32_MIN;
  std::int64_t high = INT32_MAX;
};

// An operand x stands for ((x - zero) << headroom) * multiplier, rounded as the result is.
struct ScaledTerm {
  std::int64_t zero = 0;
  int headroom = 0;
  Multiplier multiplier{};
};

// a, b? (broadcast together). The Sum, Sub or Prod of the two terms, or the Identity of the first,
// in 32 bits, times the multiplier.
struct Requantize {
  Fn function = Fn::Identity;
  ScaledTerm a{};
  ScaledTerm b{};
  Multiplier multiplier{};
  Narrowing narrowing{};
  NNC_OP(Requantize, function, a, b, multiplier, narrowing)
};

// The inputs of both products: a (8 or 16 bits), b (8 bits), a_zero?, and by column b_zero?,
// offset? (all int32), scale?, shift? (float32), mantissas?, exponents? (int32).
//
// The sums are (a - a_zero) * (b - b_zero) + offset, in 32 bits. With mantissas and exponents,
// which are Multipliers, they are narrowed. With a scale, the result is the float32 activation(sums
// * scale + shift) or, for a narrowing to 8 or 16 bits, that rounded half to even and narrowed,
// with no activation. With neither, the result is the sums.
struct IntegerProduct {
  enum Input { kA, kB, kAZero, kBZero, kOffset, kScale, kShift, kMantissas, kExponents };
};

// Shaped as MatMul. a_zero may vary by row.
struct IntegerMatMul {
  using enum IntegerProduct::Input;

  Activation activation{};
  Narrowing narrowing{};
  NNC_OP(IntegerMatMul, activation, narrowing)
};

// Shaped as Conv. a_zero is a scalar, and what goes by column is a scalar or [M]. With no spatial
// axes it is a dense layer. Without b, it sums each channel's windows.
struct IntegerConv {
  using enum IntegerProduct::Input;

  Window window{};
  std::int64_t groups = 1;
  bool transposed = false;
  Activation activation{};
  Narrowing narrowing{};
  NNC_OP(IntegerConv, window, groups, transposed, activation, narrowing)
};

// x, table. An 8-bit x takes the entry that its bits number, of 256. An int16 x lies between two of
// 513 int16 entries that span its range.
struct LookUp {
  NNC_OP(LookUp)
};

// x (int16, with so many bits before its binary point). Its Sigmoid or Tanh in steps of 2^-15.
struct FixedFunction {
  Fn function = Fn::Sigmoid;
  int integer_bits = 3;
  NNC_OP(FixedFunction, function, integer_bits)
};

// x (int32 or int16, in steps of 2^-31 or 2^-15), and for int16 a LookUp's table of 1 / t from 1 to
// 2. Each element's share of the sum along the last axis, in steps of 2^-bits from `zero` on.
struct DivideBySum {
  DType to = DType::uint8;
  int bits = 8;
  std::int64_t zero = 0;
  NNC_OP(DivideBySum, to, bits, zero)
};

}  // namespace nnc
