// Squares of kLanes vectors, turned so that each vector becomes a lane.
#ifndef NNC_KERNELS_TRANSPOSE_LANES_H_
#define NNC_KERNELS_TRANSPOSE_LANES_H_

#include <utility>

#include "kernels/vectors.h"

namespace nnc::kernels {
namespace {

template <int kFirst, int... kLane>
NNC_INLINE Vec deal_from(Vec a, Vec b, std::integer_sequence<int, kLane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, IntVec{(kFirst + kLane / 2 + kLane % 2 * kLanes)...});
#endif
}

// The lanes of the lower or upper halves of the two, in turn.
template <int kHalf>
NNC_INLINE Vec deal_half(Vec a, Vec b) {
  return deal_from<kHalf * kLanes / 2>(a, b, std::make_integer_sequence<int, kLanes>());
}

NNC_INLINE void transpose_lanes(Vec (&square)[kLanes]) {
  NNC_UNROLL
  for (int width = 1; width < kLanes; width *= 2) {
    Vec dealt[kLanes];
    NNC_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      dealt[2 * i] = deal_half<0>(square[i], square[i + kLanes / 2]);
      dealt[2 * i + 1] = deal_half<1>(square[i], square[i + kLanes / 2]);
    }
    NNC_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = dealt[i];
  }
}

// Lane i is the sum of vector i.
template <int kCount = kLanes>
NNC_INLINE Vec sums_as_lanes(Vec (&square)[kLanes]) {
  if constexpr (kCount == 1) {
    return square[0];
  } else {
    NNC_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      const Vec a = square[i], b = square[i + kCount / 2];
      square[i] = deal_half<0>(a, b) + deal_half<1>(a, b);
    }
    return sums_as_lanes<kCount / 2>(square);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_TRANSPOSE_LANES_H_
