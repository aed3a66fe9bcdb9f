// The integer instructions of Cortex-M cores that C++ cannot say. They are inline assembly, since
// <arm_mve.h> takes longer to parse than most kernels take to compile.
#ifndef NNC_KERNELS_CORTEX_M_H_
#define NNC_KERNELS_CORTEX_M_H_

#include "kernels/simd.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN)
#define NNC_DSP
#if defined(__ARM_FEATURE_MVE)
#define NNC_HELIUM
#endif
#endif

// A function that is all assembly, since it needs every register at any level of optimization. GCC
// would still put a stack guard or a profiler's call in front, and overwrite its arguments.
#define NNC_ASSEMBLY \
  [[maybe_unused]] __attribute__((naked, noinline, no_stack_protector, no_instrument_function))

namespace nnc::kernels {
namespace {

NNC_INLINE std::int32_t wrapping_sum(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) + static_cast<std::uint32_t>(b));
}

NNC_INLINE std::int32_t clamped(std::int32_t x, std::int32_t low, std::int32_t high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// Other machines get the same results from plain C++.
namespace dsp {

using Halves = std::uint32_t;  // two int16

template <int kHalf>
NNC_INLINE std::int32_t half_of(Halves pair) {
  return static_cast<std::int16_t>(pair >> (16 * kHalf));
}

NNC_INLINE std::uint32_t word_at(const void* from) {
  std::uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return word;
}

// Bytes 0 and 2, or 1 and 3. GCC does not fold the rotation into its intrinsic.
template <class Byte, int kParity>
NNC_INLINE Halves widen_bytes(std::uint32_t word) {
#ifdef NNC_DSP
  Halves pair;
  if constexpr (static_cast<Byte>(-1) < 0) {
    __asm__("sxtb16 %0, %1, ror %2" : "=r"(pair) : "r"(word), "n"(8 * kParity));
  } else {
    __asm__("uxtb16 %0, %1, ror %2" : "=r"(pair) : "r"(word), "n"(8 * kParity));
  }
  return pair;
#else
  const auto half = [&](int byte) -> Halves {
    return static_cast<std::uint16_t>(static_cast<Byte>(word >> (8 * byte)));
  };
  return half(kParity) | half(2 + kParity) << 16;
#endif
}

#ifdef NNC_DSP
NNC_INLINE std::int32_t saturating_sum(std::int32_t a, std::int32_t b) {
  __asm__("qadd %0, %0, %1" : "+r"(a) : "r"(b));
  return a;
}

// Of each of the bytes or int16 in a word. A subtraction says which to select.
template <class T>
NNC_INLINE std::uint32_t larger(std::uint32_t a, std::uint32_t b) {
  std::uint32_t result;
#define NNC_LARGER(subtract) \
  __asm__(subtract " %0, %1, %2\n sel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc")
  if constexpr (sizeof(T) == 1 && static_cast<T>(-1) < 0) NNC_LARGER("ssub8");
  if constexpr (sizeof(T) == 1 && static_cast<T>(-1) > 0) NNC_LARGER("usub8");
  if constexpr (sizeof(T) == 2) NNC_LARGER("ssub16");
#undef NNC_LARGER
  return result;
}

// The nearest value of a type of 8 or 16 bits.
template <class T>
NNC_INLINE std::int32_t saturated(std::int32_t x) {
  if constexpr (static_cast<T>(-1) < 0) {
    __asm__("ssat %0, %1, %0" : "+r"(x) : "n"(8 * sizeof(T)));
  } else {
    __asm__("usat %0, %1, %0" : "+r"(x) : "n"(8 * sizeof(T)));
  }
  return x;
}
#endif

}  // namespace dsp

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
NNC_HELIUM_BINARY(unsigned_rounding_shift, "vrshl.u32")
NNC_HELIUM_BINARY(high_product, "vmulh.s32")
NNC_HELIUM_BINARY(fraction_product, "vqdmulh.s32")
NNC_HELIUM_BINARY(rounded_fraction_product, "vqrdmulh.s32")
NNC_HELIUM_BINARY(saturating_sum, "vqadd.s32")
// On the bits of floats.
NNC_HELIUM_BINARY(float_sum, "vadd.f32")
NNC_HELIUM_BINARY(float_product, "vmul.f32")
#undef NNC_HELIUM_BINARY

NNC_INLINE Words to_floats(Words x) {
  __asm__("vcvt.f32.s32 %q0, %q0" : "+w"(x));
  return x;
}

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

// Of any width up to a word's.
template <class T>
NNC_INLINE Words load(const T* from) {
  Words result;
#define NNC_LOAD(bytes, is_signed, instruction)                                  \
  if constexpr (sizeof(T) == (bytes) && (static_cast<T>(-1) < 0) == (is_signed)) \
  __asm__ volatile(instruction " %q0, [%1]" : "=w"(result) : "l"(from) : "memory")
  NNC_LOAD(1, true, "vldrb.s32");
  NNC_LOAD(1, false, "vldrb.u32");
  NNC_LOAD(2, true, "vldrh.s32");
  NNC_LOAD(2, false, "vldrh.u32");
  NNC_LOAD(4, true, "vldrw.32");
  NNC_LOAD(4, false, "vldrw.32");
#undef NNC_LOAD
  return result;
}

NNC_INLINE void store_and_step(std::int32_t*& to, Words v) {
  __asm__ volatile("vstrw.32 %q1, [%0], #16" : "+r"(to) : "w"(v) : "memory");
}

template <class T>
NNC_INLINE void store_low_bits(T* to, Words v) {
  if constexpr (sizeof(T) == 1) __asm__ volatile("vstrb.32 %q0, [%1]" ::"w"(v), "l"(to) : "memory");
  if constexpr (sizeof(T) == 2) __asm__ volatile("vstrh.32 %q0, [%1]" ::"w"(v), "l"(to) : "memory");
  if constexpr (sizeof(T) == 4) __asm__ volatile("vstrw.32 %q0, [%1]" ::"w"(v), "r"(to) : "memory");
}

#ifdef NNC_SIMD_HELIUM
// Of the first lanes only, to 8 or 16 bits.
template <class T>
NNC_INLINE void store_low_bits(T* to, Words v, Index lanes) {
  if constexpr (sizeof(T) == 1) {
    __asm__ volatile("vctp.32 %2\n vpst\n vstrbt.32 %q0, [%1]" ::"w"(v), "l"(to), "r"(lanes)
                     : "p0", "memory");
  } else {
    __asm__ volatile("vctp.32 %2\n vpst\n vstrht.32 %q0, [%1]" ::"w"(v), "l"(to), "r"(lanes)
                     : "p0", "memory");
  }
}
#endif

}  // namespace helium
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CORTEX_M_H_
