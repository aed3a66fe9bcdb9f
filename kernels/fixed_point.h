// Fixed-point arithmetic, with the roundings that integer-only models are converted for: those of
// gemmlowp and TensorFlow Lite. Every step is defined, so all targets give the same integers.
#ifndef NNC_KERNELS_FIXED_POINT_H_
#define NNC_KERNELS_FIXED_POINT_H_

#include "kernels/base.h"

namespace nnc::kernels {

// How x * mantissa * 2^(shift - 31) becomes an integer.
enum class Rounding : Index {
  half_up,
  half_away,  // from zero
  twice,      // half up after the mantissa, and half away after a negative shift
  half_even,
};

constexpr int kMantissaBits = 31;

// A table for 16-bit numbers holds the ends of straight pieces that are 2^kPieceBits long.
constexpr int kPieceBits = 7;
constexpr int kTablePieces = 1 << (16 - kPieceBits);

namespace {

// Functions of signed kBits-bit numbers. T has twice the bits, and may be a vector. A result is a
// fraction: it has no integer bits, and its largest value stands for 1.
template <int kBits, class T>
class FixedMath {
 public:
  static T times(T a, T b) { return (a * b + power(kFraction - 1)) >> kFraction; }

  // Divides by 2^bits, for at least one bit. Halves go away from zero.
  static T halved(T x, int bits) { return (x + power(bits - 1) + (x >> (2 * kBits - 1))) >> bits; }

  // Of x <= 0. The last quarter is a series, and each bit above it a factor.
  static T exp(T x, int integer_bits) {
    // e^-1/4, e^-1/2, ..., e^-16
    static constexpr std::int32_t kFactors[] = {
        fixed(0.7788007830714049),   fixed(0.6065306597126334),  fixed(0.36787944117144233),
        fixed(0.1353352832366127),   fixed(0.01831563888873418), fixed(3.354626279025119e-4),
        fixed(1.1253517471925912e-7)};
    constexpr int kHighestBit = 5;
    const int quarter_bit = kFraction - integer_bits - 2;
    const T last = (x & (power(quarter_bit) - 1)) - power(quarter_bit);
    const T quarters = last - x;
    T result = exp_of_last_quarter(last * power(integer_bits));
    for (int bit = 0; bit < 2 + (integer_bits < kHighestBit ? integer_bits : kHighestBit); ++bit) {
      const T reduced = times(result, T{} + kFactors[bit]);
      result = (quarters & power(quarter_bit + bit)) != 0 ? reduced : result;
    }
    if (integer_bits > kHighestBit) {
      result = x < -power(quarter_bit + 2 + kHighestBit) ? T{} : result;
    }
    return x == 0 ? one() : result;
  }

  // 1 / (1 + x), of a fraction x >= 0.
  static T reciprocal_of_one_plus(T x) { return at_most_one(two_over_one_plus(x) * 2); }

  static T sigmoid(T x, int integer_bits) {
    const T above = reciprocal_of_one_plus(exp(x > 0 ? -x : x, integer_bits));
    return x == 0 ? power(kFraction - 1) : x > 0 ? above : one() - above;
  }

  static T tanh(T x, int integer_bits) {
    const T ratio = two_over_one_plus(exp(x > 0 ? -x : x, integer_bits + 1));
    const T above = at_most_one((ratio - power(kFraction - 2)) * 4);
    return x == 0 ? T{} : x > 0 ? above : -above;
  }

 private:
  static constexpr int kFraction = kBits - 1;

  static T power(int bits) { return (T{} + 1) << bits; }
  static T one() { return power(kFraction) - 1; }
  static T at_most_one(T x) { return x > one() ? one() : x; }
  static constexpr std::int32_t fixed(double fraction) {
    constexpr double kScale = std::int64_t{1} << kFraction;
    return static_cast<std::int32_t>(fraction * kScale + (fraction < 0 ? -0.5 : 0.5));
  }
  static T constant(double fraction) { return T{} + fixed(fraction); }

  // Taylor's series around -1/8.
  static T exp_of_last_quarter(T fraction) {
    const T at_center = constant(0.8824969025845955);
    const T x = fraction + power(kFraction - 3);
    const T square = times(x, x);
    const T higher = halved(times(square, square), 2) + times(square, x);
    const T curve = halved(times(higher, constant(1.0 / 3)) + square, 1);
    return at_most_one(at_center + times(at_center, x + curve));
  }

  // With two integer bits, by three steps of Newton's method.
  static T two_over_one_plus(T x) {
    const T half = (x + power(kFraction)) >> 1;
    T guess = constant(48.0 / 17 / 4) + times(half, constant(-32.0 / 17 / 4));
    for (int step = 0; step < 3; ++step) {
      guess += times(guess, power(kFraction - 2) - times(half, guess)) * 4;
    }
    return guess;
  }
};

using FixedMath32 = FixedMath<32, std::int64_t>;

inline std::int32_t interpolate(const std::int16_t* table, std::int32_t x) {
  const std::int16_t* piece = table + kTablePieces / 2 + (x >> kPieceBits);
  const std::int32_t along = x & ((1 << kPieceBits) - 1);
  return piece[0] + (((piece[1] - piece[0]) * along + (1 << (kPieceBits - 1))) >> kPieceBits);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FIXED_POINT_H_
