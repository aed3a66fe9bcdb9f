// The types that packed weights are stored in, and how a vector of each is widened to float.
#ifndef NNC_KERNELS_WEIGHTS_H_
#define NNC_KERNELS_WEIGHTS_H_

#include "kernels/simd.h"

#if defined(NNC_SIMD_AVX512) || (defined(NNC_SIMD_AVX2) && defined(__F16C__))
#define NNC_WIDENS_IN_ONE_INSTRUCTION
#endif

namespace nnc::kernels {
namespace {

enum class F16 : std::uint16_t {};
enum class BF16 : std::uint16_t {};

struct __attribute__((may_alias)) HalfLanes {
  std::uint16_t bits[kLanes];
};

NNC_INLINE UintVec load_zero_extended(const void* from) {
#ifdef NNC_WIDENS_IN_ONE_INSTRUCTION
  UintVec wide;  // GCC would convert the two halves separately
  __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "m"(*static_cast<const HalfLanes*>(from)));
  return wide;
#else
  using HalfVec = std::uint16_t __attribute__((vector_size(2 * kLanes)));
  HalfVec narrow;
  __builtin_memcpy(&narrow, from, sizeof narrow);
  return __builtin_convertvector(narrow, UintVec);
#endif
}

NNC_INLINE Vec load_weights(const float* from) { return load(from); }

NNC_INLINE Vec load_weights(const BF16* from) {
  return bit_cast<Vec>(load_zero_extended(from) << 16);
}

NNC_INLINE Vec load_weights(const F16* from) {
#if defined(NNC_WIDENS_IN_ONE_INSTRUCTION)
  Vec wide;
  __asm__("vcvtph2ps %1, %0" : "=v"(wide) : "m"(*reinterpret_cast<const HalfLanes*>(from)));
  return wide;
#elif defined(NNC_SIMD_NEON)
  std::uint16_t narrow __attribute__((vector_size(8)));
  __builtin_memcpy(&narrow, from, sizeof narrow);
  Vec wide;
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(narrow));
  return wide;
#else
  constexpr std::uint32_t kSign = 0x8000, kInfinity = 0x7c00, kSmallestNormal = 0x0400;
  constexpr std::uint32_t kRebias = (127 - 15) << 23;
  const UintVec half = load_zero_extended(from);
  const UintVec magnitude = half & (kSign - 1);
  UintVec bits = (magnitude << 13) + kRebias;
  bits = magnitude >= kInfinity ? bits + kRebias : bits;
  const Vec subnormal = __builtin_convertvector(bit_cast<IntVec>(magnitude), Vec) * 0x1p-24f;
  bits = magnitude < kSmallestNormal ? bit_cast<UintVec>(subnormal) : bits;
  return bit_cast<Vec>(bits | (half & kSign) << 16);
#endif
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WEIGHTS_H_
