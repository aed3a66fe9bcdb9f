// The largest of a few float32 values, for results whose channels lie side by side.
#ifndef NNC_KERNELS_MAX_POOL_H_
#define NNC_KERNELS_MAX_POOL_H_

#include "kernels/reduce.h"

namespace nnc::kernels {
namespace {

constexpr Index kMostPoolTaps = 16;

// A window is less work than finding it, so several go together. At the end of a row they repeat
// its last.
struct PoolWindows {
  static constexpr int kCount = 4;

  const float* x[kCount];
  float* out[kCount];

  template <bool kIsWhole>
  NNC_INLINE void take_max(const Index* offsets, Index taps, Index column, Index lanes) const {
    const auto tap_of = [&](int i, Index offset) {
      return kIsWhole ? load(x[i] + offset) : load_partial(x[i] + offset, lanes);
    };
    Vec most[kCount];
    NNC_UNROLL
    for (int i = 0; i < kCount; ++i) most[i] = tap_of(i, column);
    for (Index tap = 1; tap < taps; ++tap) {
      NNC_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const Vec next = tap_of(i, offsets[tap] + column);
        // A lane with every bit set is a NaN, which then stays.
        const IntVec nans = next != next;  // NOLINT(misc-redundant-expression)
        most[i] = bit_cast<Vec>(bit_cast<IntVec>(at_least(most[i], next)) | nans);
      }
    }
    NNC_UNROLL
    for (int i = 0; i < kCount; ++i) {
      kIsWhole ? store(out[i] + column, most[i]) : store_partial(out[i] + column, most[i], lanes);
    }
  }
};

// Over 1 to kMostPoolTaps values.
inline void max_pool_floats(const ReduceArgs& args) {
  Index offsets[kMostPoolTaps], taps = 0;
  for (SweepCursor tap(args.reduced, 0); tap; ++tap) offsets[taps++] = tap[0];
  const Sweep& kept = args.kept;
  const Index columns = kept.extents[0], count = kept.extents[1], whole = columns & -kLanes;
  for (SweepCursor plane(kept, 2); plane; ++plane) {
    for (Index first = 0; first < count; first += PoolWindows::kCount) {
      PoolWindows windows;
      NNC_UNROLL
      for (int i = 0; i < PoolWindows::kCount; ++i) {
        const Index place = first + i < count ? first + i : count - 1;
        windows.x[i] = static_cast<const float*>(args.x) + plane[1] + place * kept.stride(1, 1);
        windows.out[i] = static_cast<float*>(args.out) + plane[0] + place * kept.stride(1, 0);
      }
      for (Index column = 0; column < whole; column += kLanes) {
        windows.take_max<true>(offsets, taps, column, kLanes);
      }
      if (whole < columns) windows.take_max<false>(offsets, taps, whole, columns - whole);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MAX_POOL_H_
