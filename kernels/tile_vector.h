// What a tile computes on. That is a Vec, except on a processor without vectors: there it is four
// floats in registers of their own, so that one instruction loads them all.
#ifndef NNC_KERNELS_TILE_VECTOR_H_
#define NNC_KERNELS_TILE_VECTOR_H_

#include "kernels/panel.h"
#include "kernels/weights.h"

namespace nnc::kernels {
namespace {

// Tells the compiler what an instruction reads.
template <int kCount>
NNC_INLINE auto floats_at(const float* from) -> const float (&)[kCount] {
  return *reinterpret_cast<const float(*)[kCount]>(from);
}

#if NNC_LANES > 1

using TileVec = Vec;
constexpr int kTileLanes = kLanes;

NNC_INLINE TileVec load_tile(const float* from) { return load(from); }
NNC_INLINE TileVec load_tile(const float* from, Index count) { return load_partial(from, count); }
NNC_INLINE TileVec load_activations(const float* from) { return load(from); }

template <class Weight>
NNC_INLINE TileVec load_tile_weights(const Weight* from) {
  return load_weights(from);
}

#ifdef NNC_SIMD_HELIUM
NNC_INLINE TileVec next_weights(const float*& from) {
  Vec v;
  __asm__ volatile("vldrw.32 %q0, [%1], #16" : "=w"(v), "+r"(from) : "m"(floats_at<4>(from)));
  return v;
}
#endif

#else

constexpr int kTileLanes = 4;

// Plain floats, since GCC keeps a vector of one lane in memory from one trip of a loop to the next.
struct TileVec {
  float a, b, c, d;

  NNC_INLINE void operator+=(TileVec v) { *this = {a + v.a, b + v.b, c + v.c, d + v.d}; }
};

NNC_INLINE TileVec load_tile(const float* from) { return {from[0], from[1], from[2], from[3]}; }

NNC_INLINE TileVec load_tile(const float* from, Index count) {
  return {from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

NNC_INLINE void store(float* to, TileVec v) { to[0] = v.a, to[1] = v.b, to[2] = v.c, to[3] = v.d; }

// Before the next load, which GCC would otherwise hoist, and then copy the last one's registers.
NNC_INLINE float fma_now(float x, float y, float z) {
#ifdef NNC_SIMD_VFP
  __asm__ volatile("vfma.f32 %0, %1, %2" : "+t"(z) : "t"(x), "t"(y));
  return z;
#else
  return x * y + z;
#endif
}

NNC_INLINE TileVec fma(TileVec x, TileVec y, TileVec z) {
  return {fma_now(x.a, y.a, z.a), fma_now(x.b, y.b, z.b), fma_now(x.c, y.c, z.c),
          fma_now(x.d, y.d, z.d)};
}

NNC_INLINE TileVec fma(TileVec x, float y, TileVec z) { return fma(x, TileVec{y, y, y, y}, z); }

NNC_INLINE TileVec at_least(TileVec v, float bound) {
  const auto limit = [=](float x) { return x < bound ? bound : x; };
  return {limit(v.a), limit(v.b), limit(v.c), limit(v.d)};
}

NNC_INLINE TileVec at_most(TileVec v, float bound) {
  const auto limit = [=](float x) { return x > bound ? bound : x; };
  return {limit(v.a), limit(v.b), limit(v.c), limit(v.d)};
}

template <class Weight>
NNC_INLINE TileVec load_tile_weights(const Weight* from) {
  return {load_weights(from)[0], load_weights(from + 1)[0], load_weights(from + 2)[0],
          load_weights(from + 3)[0]};
}

#ifdef NNC_SIMD_VFP
// GCC makes no VLDM, which takes five cycles where four loads take eight. Its registers must be in
// a row, so they are named.
#define NNC_LOAD_FOUR(A, B, C, D, base, ...)                             \
  register float a __asm__(A), b __asm__(B), c __asm__(C), d __asm__(D); \
  __asm__ volatile("vldmia " base ", {" A "-" D "}"                      \
                   : "=t"(a), "=t"(b), "=t"(c), "=t"(d), __VA_ARGS__);   \
  return { a, b, c, d }

NNC_INLINE TileVec load_activations(const float* from) {
  NNC_LOAD_FOUR("s4", "s5", "s6", "s7", "%4", "+r"(from) : "m"(floats_at<4>(from)));
}

NNC_INLINE TileVec next_weights(const float*& from) {
  NNC_LOAD_FOUR("s0", "s1", "s2", "s3", "%4!", "+r"(from) : "m"(floats_at<4>(from)));
}
#undef NNC_LOAD_FOUR
#else
NNC_INLINE TileVec load_activations(const float* from) { return load_tile(from); }
#endif

#endif

// Loads, and steps past what it loaded.
template <class Weight>
NNC_INLINE TileVec next_weights(const Weight*& from) {
  from += kTileLanes;
  return load_tile_weights(from - kTileLanes);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_TILE_VECTOR_H_
