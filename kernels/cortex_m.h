// The integer instructions of Cortex-M cores that C++ cannot say. They are inline assembly, since
// <arm_mve.h> takes longer to parse than most kernels take to compile.
#ifndef NNC_KERNELS_CORTEX_M_H_
#define NNC_KERNELS_CORTEX_M_H_

#include "kernels/fixed_point.h"
#include "kernels/simd.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN)
#define NNC_DSP
#if defined(__ARM_FEATURE_MVE)
#define NNC_HELIUM
#endif
#endif

// A function that is all assembly, since it needs every register at any level of optimization.
#define NNC_ASSEMBLY [[maybe_unused]] __attribute__((naked, noinline))

namespace nnc::kernels {
namespace {

// A multiplier from 0 to 1/2. Its results lie in the high word of a product, so that a 32-bit core
// needs no long shift.
class Shrinker {
 public:
  static NNC_INLINE bool takes(std::int32_t mantissa, std::int32_t shift) {
    return (shift & ~mantissa) < 0;
  }

  NNC_INLINE Shrinker(std::int32_t mantissa, std::int32_t shift, Rounding rounding)
      : mantissa_(mantissa), right_(~shift) {
    constexpr std::uint32_t kFirstRounding = 1U << kMantissaBits;
    const std::uint32_t earlier = rounding == Rounding::twice ? kFirstRounding : 0;
    const std::uint32_t half = 1U << right_;  // in steps of 2^31
    nudge_ = std::int64_t{half >> 1} << 32 | ((half << kMantissaBits) + earlier / 2);
    borrow_ = earlier + (rounding == Rounding::half_away ? 1 : 0);
  }

  // Negative products may be one too high unless `kSigned`, which costs more.
  template <bool kSigned = true>
  NNC_INLINE std::int32_t apply(std::int32_t x) const {
    const std::int64_t nudge = nudge_ - (kSigned ? borrow_ & (x >> 31) : 0);
    return static_cast<std::int32_t>((nudge + std::int64_t{x} * mantissa_) >> 32) >> right_;
  }

 private:
  std::int32_t mantissa_, right_;
  std::int64_t nudge_;
  std::uint32_t borrow_;
};

#ifdef NNC_HELIUM
namespace helium {

constexpr Index kWords = 4;
using Words = std::int32_t __attribute__((vector_size(4 * kWords)));

#define NNC_HELIUM_BINARY(name, instruction)                               \
  NNC_INLINE Words name(Words a, Words b) {                                \
    Words result;                                                          \
    __asm__(instruction " %q0, %q1, %q2" : "=w"(result) : "w"(a), "w"(b)); \
    return result;                                                         \
  }
NNC_HELIUM_BINARY(larger, "vmax.s32")
NNC_HELIUM_BINARY(smaller, "vmin.s32")
NNC_HELIUM_BINARY(saturating_shift, "vqshl.s32")
NNC_HELIUM_BINARY(rounding_shift, "vrshl.s32")  // left, or right with halves up
NNC_HELIUM_BINARY(fraction_product, "vqdmulh.s32")
NNC_HELIUM_BINARY(rounded_fraction_product, "vqrdmulh.s32")
NNC_HELIUM_BINARY(saturating_sum, "vqadd.s32")
#undef NNC_HELIUM_BINARY

NNC_INLINE Words repeat(std::int32_t value) {
  Words result;
  __asm__("vdup.32 %q0, %1" : "=w"(result) : "r"(value));
  return result;
}

NNC_INLINE Words plus(Words a, std::int32_t b) {
  Words result;
  __asm__("vadd.i32 %q0, %q1, %2" : "=w"(result) : "w"(a), "r"(b));
  return result;
}

template <Index kStep>
NNC_INLINE Words load_and_step(const std::int32_t*& from) {
  Words result;
  __asm__ volatile("vldrw.32 %q0, [%1], %2" : "=w"(result), "+r"(from) : "n"(4 * kStep) : "memory");
  return result;
}

NNC_INLINE Words load(const std::int32_t* from) { return load_and_step<0>(from); }

template <class T>
NNC_INLINE void store_low_bits(T* to, Words v) {
  if constexpr (sizeof(T) == 1) __asm__ volatile("vstrb.32 %q0, [%1]" ::"w"(v), "l"(to) : "memory");
  if constexpr (sizeof(T) == 2) __asm__ volatile("vstrh.32 %q0, [%1]" ::"w"(v), "l"(to) : "memory");
}

// x * mantissas * 2^(right - 31). Each of `right` is negative, or for two roundings may be zero.
template <Rounding kRounding, bool kSigned>
NNC_INLINE Words rescaled(Words x, Words mantissas, Words right) {
  if constexpr (kRounding == Rounding::twice) {
    const Words y = rounded_fraction_product(x, mantissas);
    return rounding_shift(kSigned ? saturating_sum(y, (y & right) >> 31) : y, right);
  } else if constexpr (kRounding == Rounding::half_away) {
    // Rounds the product's size, and gives it back its sign.
    const Words sign = (x ^ mantissas) >> 31;
    const Words size = rounding_shift(fraction_product(x, (mantissas ^ sign) - sign), right);
    return (size ^ sign) - sign;
  } else {
    return rounding_shift(fraction_product(x, mantissas), right);
  }
}

}  // namespace helium
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CORTEX_M_H_
