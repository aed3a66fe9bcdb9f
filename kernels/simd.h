// The vectors that kernels compute on: compiler vector extensions, as wide as the target's
// registers. Defining NNC_LANES forces a width. Builtins stand in for <immintrin.h>, which takes
// longer to parse than most kernels take to compile.
#ifndef NNC_KERNELS_SIMD_H_
#define NNC_KERNELS_SIMD_H_

#include "kernels/profile.h"

#ifndef NNC_LANES
// Code for another target also runs on a desktop, but no vector may be wider than its panels.
#if defined(__AVX512F__) && NNC_TARGET == 0
#define NNC_LANES 16
#elif defined(__AVX2__) && NNC_TARGET == 0
#define NNC_LANES 8
#elif defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__)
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
#endif

#define NNC_INLINE inline __attribute__((always_inline))
#define NNC_NOINLINE __attribute__((noinline))
// Put before a loop over a register tile, which GCC would otherwise keep in memory.
#ifndef NNC_UNROLL
#define NNC_UNROLL _Pragma("GCC unroll 32")
#endif

namespace nnc::kernels {
namespace {

constexpr int kLanes = NNC_LANES;
static_assert(kProfiles[NNC_TARGET].panel_width % kLanes == 0, "a vector must fit in a panel");
#if defined(NNC_SIMD_AVX512) || defined(__aarch64__)
[[maybe_unused]] constexpr int kRegisters = 32;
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

// True in the lanes below `count`, which is from 0 to kLanes here and in the functions below.
NNC_INLINE IntVec first_lanes(Index count) {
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
  __builtin_ia32_maskstoreps256(reinterpret_cast<Vec*>(to), first_lanes(count), v);
#else
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = v[i];
  }
#endif
}

[[maybe_unused]] constexpr int kCurrentRounding = 4;  // for AVX-512 builtins

// a * b + c, in one instruction where the target has it, whatever the compiler's flags.
NNC_INLINE Vec fma(Vec a, Vec b, Vec c) {
#if defined(__clang__)
#pragma clang fp contract(on)
  return a * b + c;
#elif defined(NNC_SIMD_AVX512)
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, kCurrentRounding);
#elif defined(NNC_SIMD_AVX2) && defined(__FMA__)
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif defined(NNC_SIMD_NEON)
  return __builtin_aarch64_fmav4sf(a, b, c);
#else
  return a * b + c;
#endif
}

// `x` limited by a bound that is a number. A NaN in `x` stays. GCC does not find these
// instructions.
#if defined(NNC_SIMD_AVX512) && !defined(__clang__)
NNC_INLINE Vec at_least(Vec x, Vec bound) {
  return __builtin_ia32_maxps512_mask(bound, x, x, -1, kCurrentRounding);
}
NNC_INLINE Vec at_most(Vec x, Vec bound) {
  return __builtin_ia32_minps512_mask(bound, x, x, -1, kCurrentRounding);
}
#elif defined(NNC_SIMD_AVX2) && !defined(__clang__)
NNC_INLINE Vec at_least(Vec x, Vec bound) { return __builtin_ia32_maxps256(bound, x); }
NNC_INLINE Vec at_most(Vec x, Vec bound) { return __builtin_ia32_minps256(bound, x); }
#elif defined(NNC_SIMD_SSE2) && !defined(__clang__)
NNC_INLINE Vec at_least(Vec x, Vec bound) { return __builtin_ia32_maxps(bound, x); }
NNC_INLINE Vec at_most(Vec x, Vec bound) { return __builtin_ia32_minps(bound, x); }
#elif defined(NNC_SIMD_WASM)
NNC_INLINE Vec at_least(Vec x, Vec bound) { return __builtin_wasm_pmax_f32x4(x, bound); }
NNC_INLINE Vec at_most(Vec x, Vec bound) { return __builtin_wasm_pmin_f32x4(x, bound); }
#else
NNC_INLINE Vec at_least(Vec x, Vec bound) { return bound > x ? bound : x; }
NNC_INLINE Vec at_most(Vec x, Vec bound) { return bound < x ? bound : x; }
#endif

NNC_INLINE Vec square_root(Vec x) {
#if defined(NNC_SIMD_AVX512) || defined(NNC_SIMD_AVX2)
  __asm__("vsqrtps %1, %0" : "=v"(x) : "v"(x));
#elif defined(NNC_SIMD_SSE2)
  __asm__("sqrtps %0, %0" : "+x"(x));
#elif defined(NNC_SIMD_NEON)
  __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
#elif defined(NNC_SIMD_WASM)
  x = __builtin_wasm_sqrt_f32x4(x);
#else
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
#endif
  return x;
}

// Whole vectors while `remaining` allows, so that one loop body serves for the tail too.
NNC_INLINE Vec load_up_to(const float* from, Index remaining) {
  return __builtin_expect(remaining >= kLanes, 1) ? load(from) : load_partial(from, remaining);
}

NNC_INLINE void store_up_to(float* to, Vec v, Index remaining) {
  if (__builtin_expect(remaining >= kLanes, 1)) return store(to, v);
  store_partial(to, v, remaining);
}

NNC_INLINE float sum_lanes(Vec v) {
#if NNC_LANES >= 4
  using Quad = float __attribute__((vector_size(16)));
  Quad quads[kLanes / 4];
  __builtin_memcpy(quads, &v, sizeof v);
  NNC_UNROLL
  for (int i = kLanes / 4 - 1; i > 0; --i) quads[(i - 1) / 2] += quads[i];
  return (quads[0][0] + quads[0][2]) + (quads[0][1] + quads[0][3]);
#else
  return v[0];
#endif
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SIMD_H_
