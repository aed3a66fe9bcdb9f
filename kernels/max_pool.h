// The largest of a few float32 values, for results whose channels lie side by side.
#ifndef NNC_KERNELS_MAX_POOL_H_
#define NNC_KERNELS_MAX_POOL_H_

#include "kernels/reduce.h"

namespace nnc::kernels {
namespace {

constexpr Index kMostPoolTaps = 16;

// A window is less work than finding it, so several go together. Those past `count` repeat the
// last.
template <int kWindows>
NNC_INLINE void max_of_windows(const Sweep& kept, const Index* offsets, Index taps, const float* x,
                               float* out, Index count) {
  Index places[kWindows];
  NNC_UNROLL
  for (int i = 0; i < kWindows; ++i) places[i] = i < count ? i : count - 1;
  const Index columns = kept.extents[0], x_step = kept.stride(1, 1), out_step = kept.stride(1, 0);
  for (Index column = 0; column < columns; column += kLanes) {
    const Index left = columns - column;
    Vec most[kWindows];
    NNC_UNROLL
    for (int i = 0; i < kWindows; ++i) most[i] = load_up_to(x + places[i] * x_step + column, left);
    for (Index tap = 1; tap < taps; ++tap) {
      NNC_UNROLL
      for (int i = 0; i < kWindows; ++i) {
        const Vec next = load_up_to(x + places[i] * x_step + offsets[tap] + column, left);
        most[i] = Functor<Fn::Max>::apply(most[i], next);
      }
    }
    NNC_UNROLL
    for (int i = 0; i < kWindows; ++i)
      store_up_to(out + places[i] * out_step + column, most[i], left);
  }
}

// Over 1 to kMostPoolTaps values.
inline void max_pool_floats(const ReduceArgs& args) {
  constexpr int kWindows = 4;
  Index offsets[kMostPoolTaps], taps = 0;
  for (SweepCursor tap(args.reduced, 0); tap; ++tap) offsets[taps++] = tap[0];
  const Sweep& kept = args.kept;
  for (SweepCursor plane(kept, 2); plane; ++plane) {
    for (Index i = 0; i < kept.extents[1]; i += kWindows) {
      max_of_windows<kWindows>(
          kept, offsets, taps, static_cast<const float*>(args.x) + plane[1] + i * kept.stride(1, 1),
          static_cast<float*>(args.out) + plane[0] + i * kept.stride(1, 0), kept.extents[1] - i);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MAX_POOL_H_
