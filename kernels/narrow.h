// Conversions between number types, as ONNX's Cast defines them, and defined for every value. The
// types that C++ has no arithmetic for are rows of one table, and convert through double.
#ifndef NNC_KERNELS_NARROW_H_
#define NNC_KERNELS_NARROW_H_

#include <type_traits>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// Between C++'s types. A float becomes an integer by truncating and saturating to at least 32 bits,
// with zero for NaN. An integer then keeps its low bits.
template <class To, class From>
inline To convert(From x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<To> || std::is_integral_v<From>) {
    return static_cast<To>(x);
  } else if constexpr (sizeof(To) < 4) {
    return static_cast<To>(convert<std::int32_t>(x));
  } else {
    constexpr To kMax = static_cast<To>(~std::make_unsigned_t<To>{} >> std::is_signed_v<To>);
    constexpr To kMin = ~kMax;
    if (x >= static_cast<From>(kMax)) return kMax;
    if (x <= static_cast<From>(kMin)) return kMin;
    return is_nan(x) ? 0 : static_cast<To>(x);
  }
}

// In the order of nnc's element types.
enum class Narrow : Index {
  float16,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  float8e8m0,
  float4e2m1,
  int4,
  uint4,
  int2,
  uint2,
};

enum class NarrowRounding : Index { nearest, up, down };  // only float8e8m0 offers the choice

enum class NarrowKind : std::uint8_t {
  ieee,           // infinity follows the largest number, and NaNs follow that
  finite,         // NaN follows the largest number, if a code is left
  unsigned_zero,  // NaN takes the place of -0
  power_of_two,   // no sign, mantissa or zero
  signed_integer,
  unsigned_integer,
};

struct NarrowFormat {
  NarrowKind kind;
  int bits;
  int mantissa_bits = 0;
  int bias = 0;
  unsigned largest = 0;  // the code of the largest finite number
};

constexpr NarrowFormat kNarrowFormats[] = {
    {NarrowKind::ieee, 16, 10, 15, 0x7bff},
    {NarrowKind::ieee, 16, 7, 127, 0x7f7f},
    {NarrowKind::finite, 8, 3, 7, 0x7e},
    {NarrowKind::unsigned_zero, 8, 3, 8, 0x7f},
    {NarrowKind::ieee, 8, 2, 15, 0x7b},
    {NarrowKind::unsigned_zero, 8, 2, 16, 0x7f},
    {NarrowKind::power_of_two, 8, 0, 127, 0xfe},
    {NarrowKind::finite, 4, 1, 1, 0x7},
    {NarrowKind::signed_integer, 4},
    {NarrowKind::unsigned_integer, 4},
    {NarrowKind::signed_integer, 2},
    {NarrowKind::unsigned_integer, 2},
};

constexpr int kDoubleMantissaBits = 52;
constexpr int kDoubleBias = 1023;

inline double two_to_the(int exponent) {
  return __builtin_bit_cast(double, static_cast<std::uint64_t>(exponent + kDoubleBias)
                                        << kDoubleMantissaBits);
}

inline int exponent_of(double magnitude) {
  return static_cast<int>(__builtin_bit_cast(std::uint64_t, magnitude) >> kDoubleMantissaBits) -
         kDoubleBias;
}

// The low bits of `code`, extended.
inline int narrow_integer(const NarrowFormat& format, unsigned code) {
  const int count = 1 << format.bits;
  const int value = static_cast<int>(code & (count - 1));
  return format.kind == NarrowKind::signed_integer && value >= count / 2 ? value - count : value;
}

// Exact, in float too.
inline double from_narrow(Narrow type, unsigned code) {
  const NarrowFormat& format = kNarrowFormats[static_cast<Index>(type)];
  const double nan = __builtin_nan("");
  if (format.kind >= NarrowKind::signed_integer) return narrow_integer(format, code);
  if (format.kind == NarrowKind::power_of_two) {
    return code > format.largest ? nan : two_to_the(static_cast<int>(code) - format.bias);
  }
  const unsigned sign_bit = 1u << (format.bits - 1);
  const unsigned magnitude = code & (sign_bit - 1);
  const double sign = code & sign_bit ? -1 : 1;
  if (format.kind == NarrowKind::unsigned_zero && code == sign_bit) return nan;
  if (format.kind == NarrowKind::ieee && magnitude == format.largest + 1)
    return sign * __builtin_inf();
  if (magnitude > format.largest) return nan;
  // The subnormals and the first binade have one spacing.
  const int biased = static_cast<int>(magnitude >> format.mantissa_bits);
  const int binade = biased > 0 ? biased - 1 : 0;
  const unsigned steps = magnitude - (binade << format.mantissa_bits);
  return sign * steps * two_to_the(binade + 1 - format.bias - format.mantissa_bits);
}

inline unsigned to_power_of_two(const NarrowFormat& format, double magnitude, bool saturate,
                                NarrowRounding rounding) {
  const unsigned nan = format.largest + 1;
  if (magnitude != magnitude) return nan;
  if (magnitude < two_to_the(-format.bias)) return saturate ? 0 : nan;
  if (magnitude > two_to_the(format.bias)) return saturate ? format.largest : nan;
  const int below = exponent_of(magnitude);
  const double ratio = magnitude * two_to_the(-below);
  const bool up = rounding == NarrowRounding::up
                      ? ratio > 1
                      : rounding == NarrowRounding::nearest && ratio >= 1.5;
  return below + format.bias + up;
}

// The code of the nearest number, or one past format.largest. Halves go to the even code.
inline unsigned nearest_code(const NarrowFormat& format, double magnitude) {
  const int least = 1 - format.bias;
  const int exponent = exponent_of(magnitude) > least ? exponent_of(magnitude) : least;
  if (exponent > format.bias + 1) return format.largest + 1;
  const double steps = magnitude * two_to_the(format.mantissa_bits - exponent);
  const auto rounded = static_cast<unsigned>(__builtin_bit_cast(std::uint64_t, steps + 0x1p52));
  return ((exponent - least) << format.mantissa_bits) + rounded;
}

// The code to store. `saturate` is for the 8-bit floats: smaller ones always do, larger ones never.
inline unsigned to_narrow(Narrow type, double x, bool saturate = true,
                          NarrowRounding rounding = NarrowRounding::nearest) {
  const NarrowFormat& format = kNarrowFormats[static_cast<Index>(type)];
  if (format.kind >= NarrowKind::signed_integer) {
    return narrow_integer(format, convert<std::int32_t>(x)) & 0xff;
  }
  if (format.kind == NarrowKind::power_of_two) {
    return to_power_of_two(format, __builtin_fabs(x), saturate, rounding);
  }
  const unsigned sign_bit = 1u << (format.bits - 1);
  const unsigned sign = __builtin_signbit(x) ? sign_bit : 0;
  const bool unsigned_zero = format.kind == NarrowKind::unsigned_zero;
  // Without a code to spare, NaN becomes -0.
  if (x != x) return format.largest + 1 == sign_bit ? sign_bit : sign | (sign_bit - 1);
  const unsigned code = nearest_code(format, __builtin_fabs(x));
  if (code <= format.largest) return unsigned_zero && code == 0 ? 0 : sign | code;
  if (format.bits < 8 || (format.bits == 8 && saturate)) return sign | format.largest;
  return sign | (format.largest + 1);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_NARROW_H_
