// The vectors that kernels compute on: compiler vector extensions, as wide as the target's
// registers. Defining NNC_LANES forces a width. Builtins stand in for <immintrin.h>, which takes
// longer to parse than most kernels take to compile.
#ifndef NNC_KERNELS_VECTORS_H_
#define NNC_KERNELS_VECTORS_H_

#include "kernels/profile.h"

#ifndef NNC_LANES
// Code for another target also runs on a desktop, but no vector may be wider than its panels.
#if defined(__AVX512F__) && NNC_TARGET == 0
#define NNC_LANES 16
#elif defined(__AVX2__) && NNC_TARGET == 0
#define NNC_LANES 8
#elif defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__)
#define NNC_LANES 4
// Helium takes every subnormal number for zero.
#elif defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE & 2 && !defined(NNC_KEEPS_SUBNORMALS)
#define NNC_LANES 4
#else
#define NNC_LANES 1
#endif
#endif

#if NNC_LANES == 16 && defined(__AVX512F__)
#define NNC_SIMD_AVX512
#elif NNC_LANES == 8 && defined(__AVX2__)
#define NNC_SIMD_AVX2
#elif NNC_LANES == 4 && defined(__SSE2__)
#define NNC_SIMD_SSE2
#elif NNC_LANES == 4 && defined(__aarch64__)
#define NNC_SIMD_NEON
#elif NNC_LANES == 4 && defined(__wasm_simd128__)
#define NNC_SIMD_WASM
#elif NNC_LANES == 4 && defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE & 2 && !defined(__clang__)
#define NNC_SIMD_HELIUM  // clang finds its instructions in the portable code
#elif NNC_LANES == 1 && defined(__arm__) && defined(__ARM_FP) && defined(__ARM_FEATURE_FMA)
#define NNC_SIMD_VFP
#endif

#define NNC_NOINLINE __attribute__((noinline))
// Put before a loop over a register tile, which GCC would otherwise keep in memory.
#ifndef NNC_UNROLL
#define NNC_UNROLL _Pragma("GCC unroll 32")
#endif

namespace nnc::kernels {
namespace {

constexpr int kLanes = NNC_LANES;
static_assert(kProfiles[NNC_TARGET].panel_width % kLanes == 0, "a vector must fit in a panel");
#if NNC_TARGET != 0
[[maybe_unused]] constexpr int kRegisters =
    kProfiles[NNC_TARGET].registers * kProfiles[NNC_TARGET].lanes / kLanes;
#elif defined(NNC_SIMD_AVX512) || defined(__aarch64__) || defined(NNC_SIMD_VFP)
[[maybe_unused]] constexpr int kRegisters = 32;
#elif defined(NNC_SIMD_HELIUM)
[[maybe_unused]] constexpr int kRegisters = 8;
#else
[[maybe_unused]] constexpr int kRegisters = 16;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
// A comparison of two Vecs is an IntVec, with every bit of a true lane set.
using IntVec = std::int32_t __attribute__((vector_size(4 * kLanes)));
using UintVec = std::uint32_t __attribute__((vector_size(4 * kLanes)));

template <class To, class From>
NNC_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

#if NNC_LANES == 1
// As plain floats, which GCC would otherwise pass through integer registers.
NNC_INLINE Vec splat(float value) { return Vec{value}; }
NNC_INLINE Vec load(const float* from) { return Vec{*from}; }
NNC_INLINE void store(float* to, Vec v) { *to = v[0]; }
#elif defined(NNC_SIMD_HELIUM)
using WordAlignedVec __attribute__((aligned(4))) = Vec;
NNC_INLINE Vec load(const float* from) { return *reinterpret_cast<const WordAlignedVec*>(from); }
NNC_INLINE void store(float* to, Vec v) { *reinterpret_cast<WordAlignedVec*>(to) = v; }

// GCC would load a constant as two doubles. As volatile it stays where it is needed, and is not
// hoisted only to be spilled.
NNC_INLINE Vec splat(float value) {
  Vec v;
  __asm__ volatile("vdup.32 %q0, %1" : "=w"(v) : "r"(value));
  return v;
}
#else
NNC_INLINE Vec splat(float value) { return value - Vec{}; }  // adding zero would lose -0

NNC_INLINE Vec load(const float* from) {
  Vec v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

// Through a float type rather than memcpy, so that the compiler knows that sizes and pointers stay.
NNC_INLINE void store(float* to, Vec v) {
  struct __attribute__((packed, aligned(4))) Unaligned {
    Vec v;
  };
  reinterpret_cast<Unaligned*>(to)->v = v;
}
#endif

// True in the lanes below `count`, which is from 0 to kLanes here and in the functions below.
NNC_INLINE IntVec first_lanes(Index count) {
#if defined(NNC_SIMD_AVX2)
  if (!__builtin_constant_p(count)) {
    // From memory. GCC would keep them in a register, and spill a tile's sums for it.
    static constexpr IntVec kNumbers{0, 1, 2, 3, 4, 5, 6, 7};
    IntVec mask = IntVec{} + static_cast<std::int32_t>(count);
    __asm__("vpcmpgtd %1, %0, %0" : "+x"(mask) : "m"(kNumbers));
    return mask;
  }
#endif
  IntVec lane{};
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) lane[i] = i;
  return lane < static_cast<std::int32_t>(count);
}

// The other lanes are zero, and their memory is not touched.
NNC_INLINE Vec load_partial(const float* from, Index count) {
#if defined(NNC_SIMD_AVX512)
  return __builtin_ia32_loadups512_mask(from, Vec{}, static_cast<std::uint16_t>((1 << count) - 1));
#elif defined(NNC_SIMD_AVX2)
  return __builtin_ia32_maskloadps256(reinterpret_cast<const Vec*>(from), first_lanes(count));
#elif defined(NNC_SIMD_HELIUM)
  Vec v;
  __asm__("vctp.32 %2\n vpst\n vldrwt.32 %q0, [%1]"
          : "=w"(v)
          : "r"(from), "r"(count)
          : "p0", "memory");
  return v;
#elif NNC_LANES == 1
  return Vec{count > 0 ? *from : 0};
#else
  Vec v{};
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) v[i] = from[i];
  }
  return v;
#endif
}

NNC_INLINE void store_partial(float* to, Vec v, Index count) {
#if defined(NNC_SIMD_AVX512)
  __builtin_ia32_storeups512_mask(to, v, static_cast<std::uint16_t>((1 << count) - 1));
#elif defined(NNC_SIMD_AVX2)
  // In pieces, since AMD's processors take dozens of steps for a masked store.
  if (count >= kLanes) return store(to, v);
  using Quad = float __attribute__((vector_size(16)));
  Quad rest{v[0], v[1], v[2], v[3]};
  if (count <= 0) return;
  if (count & 4) {
    __builtin_memcpy(to, &rest, sizeof rest);
    rest = Quad{v[4], v[5], v[6], v[7]};
  }
  if (count & 2) {
    __builtin_memcpy(to + (count & 4), &rest, sizeof rest / 2);
    rest = Quad{rest[2], rest[3], rest[2], rest[3]};
  }
  if (count & 1) to[count - 1] = rest[0];
#elif defined(NNC_SIMD_HELIUM)
  __asm__ volatile("vctp.32 %2\n vpst\n vstrwt.32 %q0, [%1]"
                   :
                   : "w"(v), "r"(to), "r"(count)
                   : "p0", "memory");
#else
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = v[i];
  }
#endif
}

// Whole vectors while `remaining` allows, so that one loop body serves for the tail too.
NNC_INLINE Vec load_up_to(const float* from, Index remaining) {
  if constexpr (kLanes == 1) return load_partial(from, remaining);
  return __builtin_expect(remaining >= kLanes, 1) ? load(from) : load_partial(from, remaining);
}

NNC_INLINE void store_up_to(float* to, Vec v, Index remaining) {
  if (__builtin_expect(remaining >= kLanes, 1)) return store(to, v);
  store_partial(to, v, remaining);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_VECTORS_H_
