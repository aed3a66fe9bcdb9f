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
#elif NNC_LANES == 4 && defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE & 2
#define NNC_SIMD_HELIUM
#elif NNC_LANES == 1 && defined(__arm__) && defined(__ARM_FP) && defined(__ARM_FEATURE_FMA)
#define NNC_SIMD_VFP
#endif

#define NNC_INLINE inline __attribute__((always_inline))
// What Helium's comparisons overwrite.
#if defined(__clang__)
#define NNC_PREDICATE "vpr"
#else
#define NNC_PREDICATE "p0"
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
          : NNC_PREDICATE, "memory");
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
  __builtin_ia32_maskstoreps256(reinterpret_cast<Vec*>(to), first_lanes(count), v);
#elif defined(NNC_SIMD_HELIUM)
  __asm__ volatile("vctp.32 %2\n vpst\n vstrwt.32 %q0, [%1]"
                   :
                   : "w"(v), "r"(to), "r"(count)
                   : NNC_PREDICATE, "memory");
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
#if defined(NNC_SIMD_VFP)
  return Vec{__builtin_fmaf(a[0], b[0], c[0])};
#elif defined(NNC_SIMD_HELIUM)
  __asm__("vfma.f32 %q0, %q1, %q2" : "+w"(c) : "w"(a), "w"(b));
  return c;
#elif defined(__clang__)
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

// Helium has few vectors, and takes one operand from an integer register.
#if defined(NNC_SIMD_HELIUM)
NNC_INLINE Vec fma(Vec a, float b, Vec c) {
  __asm__("vfma.f32 %q0, %q1, %2" : "+w"(c) : "w"(a), "r"(b));
  return c;
}
NNC_INLINE Vec fma(Vec a, Vec b, float c) {
  __asm__("vfmas.f32 %q0, %q1, %2" : "+w"(a) : "w"(b), "r"(c));
  return a;
}
#else
NNC_INLINE Vec fma(Vec a, float b, Vec c) { return fma(a, splat(b), c); }
NNC_INLINE Vec fma(Vec a, Vec b, float c) { return fma(a, b, splat(c)); }
#endif

NNC_INLINE Vec add(Vec a, float b) {
#if defined(NNC_SIMD_HELIUM)
  __asm__("vadd.f32 %q0, %q1, %2" : "=w"(a) : "w"(a), "r"(b));
  return a;
#else
  return a + b;
#endif
}

// a < b ? then : otherwise. GCC compares Helium's floats one lane at a time.
NNC_INLINE Vec if_less(Vec a, Vec b, Vec then, Vec otherwise) {
#if defined(NNC_SIMD_HELIUM)
  // Of its tests, "less" also holds for a NaN, and "greater" does not.
  __asm__("vcmp.f32 gt, %q2, %q1\n vpsel %q0, %q3, %q4"
          : "=w"(then)
          : "w"(a), "w"(b), "w"(then), "w"(otherwise)
          : NNC_PREDICATE);
  return then;
#elif NNC_LANES == 1
  return Vec{a[0] < b[0] ? then[0] : otherwise[0]};
#else
  return a < b ? then : otherwise;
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
NNC_INLINE Vec at_least(Vec x, Vec bound) { return if_less(x, bound, bound, x); }
NNC_INLINE Vec at_most(Vec x, Vec bound) { return if_less(bound, x, bound, x); }
#endif

#if defined(NNC_SIMD_HELIUM)
NNC_INLINE Vec at_least(Vec x, float bound) {
  __asm__("vptt.f32 lt, %q0, %1\n vcmpt.f32 eq, %q0, %q0\n vdupt.32 %q0, %1"
          : "+w"(x)
          : "r"(bound)
          : NNC_PREDICATE);
  return x;
}
NNC_INLINE Vec at_most(Vec x, float bound) {
  __asm__("vpt.f32 gt, %q0, %1\n vdupt.32 %q0, %1" : "+w"(x) : "r"(bound) : NNC_PREDICATE);
  return x;
}
#else
NNC_INLINE Vec at_least(Vec x, float bound) { return at_least(x, splat(bound)); }
NNC_INLINE Vec at_most(Vec x, float bound) { return at_most(x, splat(bound)); }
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
#elif defined(NNC_SIMD_VFP) || defined(NNC_SIMD_HELIUM)
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    float lane = x[i];
    __asm__("vsqrt.f32 %0, %0" : "+t"(lane));  // the builtin would link the C library's, for errno
    x[i] = lane;
  }
#else
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
#endif
  return x;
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
