// The maxima of windows of small integers, whose results lie side by side as channels do.
#ifndef NNC_KERNELS_INTEGER_POOL_H_
#define NNC_KERNELS_INTEGER_POOL_H_

#include "kernels/cortex_m.h"
#include "kernels/reduce.h"

namespace nnc::kernels {
namespace {

template <class T, class Lanes>
NNC_INLINE Lanes larger_lanes(Lanes a, Lanes b) {
#ifdef NNC_DSP
  if constexpr (sizeof(Lanes) == sizeof(std::uint32_t)) {
    return bit_cast<Lanes>(dsp::larger<T>(bit_cast<std::uint32_t>(a), bit_cast<std::uint32_t>(b)));
  }
#endif
  return a > b ? a : b;
}

// kCount results at a time, for each row of a plane of them. The last ones overlap those before.
template <class T, int kCount>
void maxima_of_plane(const ReduceArgs& args, const T* x, T* out) {
  typedef T Lanes __attribute__((vector_size(kCount * sizeof(T))));  // NOLINT(modernize-use-using)
  const Sweep &kept = args.kept, &taps = args.reduced;
  const Index columns = kept.extents[0], rows = kept.extents[1];
  if constexpr (kCount > 2) {
    if (columns < kCount) return maxima_of_plane<T, kCount / 2>(args, x, out);
  }
  const Index width = taps.extents[0], height = taps.extents[1];
  const Index across = taps.stride(0, 0), down = taps.stride(1, 0);
  for (Index row = 0; row < rows; ++row, x += kept.stride(1, 1), out += kept.stride(1, 0)) {
    for (Index next = 0; next < columns; next += kCount) {
      const Index column = next + kCount > columns ? columns - kCount : next;
      Lanes best = Lanes{} + reduction_identity<Fn::Max, T>(), values;
      for (Index i = 0; i < height; ++i) {
        for (Index j = 0; j < width; ++j) {
          __builtin_memcpy(&values, x + column + i * down + j * across, sizeof values);
          best = larger_lanes<T>(values, best);
        }
      }
      __builtin_memcpy(out + column, &best, sizeof best);
    }
  }
}

// For windows of up to two loops, and at least two results side by side in both arrays.
template <class T>
void max_pool(const ReduceArgs& args) {
  constexpr int kWidest = sizeof(IntVec) / sizeof(T);
  for (SweepCursor at(args.kept, 2); at; ++at) {
    maxima_of_plane<T, kWidest>(args, static_cast<const T*>(args.x) + at[1],
                                static_cast<T*>(args.out) + at[0]);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_POOL_H_
