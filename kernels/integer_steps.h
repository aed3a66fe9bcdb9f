// The ways to add one step of an exact integer product to a vector of sums. Each loads the step's
// weights for a vector of columns, and multiplies them by a row's activations.
#ifndef NNC_KERNELS_INTEGER_STEPS_H_
#define NNC_KERNELS_INTEGER_STEPS_H_

#include "kernels/byte_products.h"
#include "kernels/integer_lanes.h"
#include "kernels/integer_layout.h"

namespace nnc::kernels {
namespace {

using ShortVec = std::int16_t __attribute__((vector_size(4 * kLanes)));

// Whether a machine with a dot product of bytes has one of 16-bit pairs that is used here.
[[maybe_unused]] constexpr bool kHasPairDot = kLanes == 16;

// Adds the products of each lane's two signed halves.
template <bool kHasDot>
NNC_INLINE UintVec add_signed_pairs(UintVec sums, UintVec a, UintVec b) {
#if defined(NNC_SIMD_AVX512)
  if (kHasDot) __asm__("vpdpwssd %1, %2, %0" : "+v"(sums) : "v"(a), "v"(b));
  if (kHasDot) return sums;
#endif
#if defined(NNC_SIMD_AVX2) || defined(NNC_SIMD_SSE2) || \
    (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
  return add_pair_products(sums, a, b);
#else
  const auto low = [](UintVec v) { return bit_cast<IntVec>(v << 16) >> 16; };
  const auto high = [](UintVec v) { return bit_cast<IntVec>(v) >> 16; };
  return sums + bit_cast<UintVec>(low(a) * low(b)) + bit_cast<UintVec>(high(a) * high(b));
#endif
}

NNC_INLINE UintVec broadcast_word(const void* from) {
  std::uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return UintVec{} + word;
}

// Keeps GCC from working on a word before it repeats it, which would take it through a register.
NNC_INLINE UintVec opaque(UintVec v) {
#if defined(NNC_SIMD_AVX)
  __asm__("" : "+v"(v));
#endif
  return v;
}

struct StepConstants {
  UintVec flip;  // makes bytes unsigned
  std::int16_t weights_zero;
};

// Four signed bytes in a lane, as two pairs: bytes 0 and 2, and bytes 1 and 3.
template <class Activations, bool kHasDot>
struct ByPairs : StepConstants {
  using Input = Activations;
  struct Weights {
    UintVec even, odd;
  };
  static constexpr Index kLaneBytes = kBytesPerWord, kColumnStride = 0;

  NNC_INLINE Weights load(const std::int8_t* from) const {
    HalfWordVec bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return {bit_cast<UintVec>((bit_cast<ShortVec>(bytes << 8) >> 8) - weights_zero),
            bit_cast<UintVec>((bit_cast<ShortVec>(bytes) >> 8) - weights_zero)};
  }
  NNC_INLINE UintVec add(UintVec sums, const Input* a, const Weights& weights) const {
    const UintVec word = broadcast_word(a);
    const UintVec even = sizeof(Input) == 1 ? alternate_bytes<0>(word ^ flip) : word;
    const UintVec odd =
        sizeof(Input) == 1 ? alternate_bytes<1>(word ^ flip) : broadcast_word(a + 2);
    sums = add_signed_pairs<kHasDot>(sums, even, weights.even);
    return add_signed_pairs<kHasDot>(sums, odd, weights.odd);
  }
};

#if defined(NNC_BYTE_DOT) && defined(NNC_SIMD_AVX)
#define NNC_MIXED_DOT NNC_BYTE_DOT  // of unsigned and signed bytes
// For weights without a zero point.
struct ByQuads : StepConstants {
  using Input = std::uint8_t;
  using Weights = UintVec;
  static constexpr Index kLaneBytes = kBytesPerWord, kColumnStride = 0;

  static NNC_INLINE Weights load(const std::int8_t* from) {
    Weights bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return bytes;
  }
  NNC_INLINE UintVec add(UintVec sums, const Input* a, Weights weights) const {
    return add_quad_products(sums, weights, broadcast_word(a) ^ flip);
  }
};
#endif

// Each column has activations of its own, and they lie side by side. A lane's high half is zero in
// the weights.
template <class Activations, bool kHasDot>
struct ByChannels : StepConstants {
  using Input = Activations;
  using Weights = UintVec;
  static constexpr Index kLaneBytes = 1, kColumnStride = 1;

  NNC_INLINE Weights load(const std::int8_t* from) const {
    return bit_cast<UintVec>(load_integers(from) - weights_zero) & 0xffff;
  }
  static NNC_INLINE UintVec add(UintVec sums, const Input* a, Weights weights) {
    return add_signed_pairs<kHasDot>(sums, bit_cast<UintVec>(load_integers(a)), weights);
  }
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_STEPS_H_
