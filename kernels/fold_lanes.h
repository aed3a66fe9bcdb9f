// The sum or the greatest of a vector of integers.
#ifndef NNC_KERNELS_FOLD_LANES_H_
#define NNC_KERNELS_FOLD_LANES_H_

#include "kernels/simd.h"

namespace nnc::kernels {
namespace {

template <class Lane, class Vector, class Combine>
NNC_INLINE Lane fold_lanes(Vector v, [[maybe_unused]] Combine combine) {
#if NNC_LANES >= 4
  typedef Lane Quad __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)
  Quad quads[kLanes / 4];
  __builtin_memcpy(quads, &v, sizeof v);
  NNC_UNROLL
  for (int i = kLanes / 4 - 1; i > 0; --i) {
    quads[(i - 1) / 2] = combine(quads[(i - 1) / 2], quads[i]);
  }
  return combine(combine(quads[0][0], quads[0][2]), combine(quads[0][1], quads[0][3]));
#else
  return v[0];
#endif
}

// Of two numbers, or lane by lane.
template <class T>
NNC_INLINE T greater_of(T a, T b) {
  return a > b ? a : b;
}

NNC_INLINE std::int32_t largest_lane(IntVec v) {
  return fold_lanes<std::int32_t>(v, [](auto a, auto b) { return greater_of(a, b); });
}

NNC_INLINE std::uint32_t sum_of_lanes(UintVec v) {
  return fold_lanes<std::uint32_t>(v, [](auto a, auto b) { return a + b; });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FOLD_LANES_H_
