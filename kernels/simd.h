// Arithmetic on the vectors of vectors.h, where an operator does not give the best instruction.
#ifndef NNC_KERNELS_SIMD_H_
#define NNC_KERNELS_SIMD_H_

#include "kernels/vectors.h"

namespace nnc::kernels {
namespace {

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
  // In the order written, a tile's loads and products take turns, and so overlap.
  __asm__ volatile("vfma.f32 %q0, %q1, %2" : "+w"(c) : "w"(a), "r"(b));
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

// sum += a * b, in the sum's own register and in the order written. Where the sums take most of the
// registers, GCC would move them about in an unrolled loop, and spill some.
template <class Vector, class Factor>
NNC_INLINE void accumulate(Vector& sum, Vector a, Factor b) {
#if defined(NNC_SIMD_AVX2) && defined(__FMA__) && !defined(__clang__)
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b - Vec{}));
#else
  sum = fma(a, b, sum);
#endif
}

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
          : "p0");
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
          : "p0");
  return x;
}
NNC_INLINE Vec at_most(Vec x, float bound) {
  __asm__("vpt.f32 gt, %q0, %1\n vdupt.32 %q0, %1" : "+w"(x) : "r"(bound) : "p0");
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
