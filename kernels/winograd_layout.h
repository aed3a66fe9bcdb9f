// How a Winograd convolution cuts an axis into tiles. The compiler and the kernels share this.
#ifndef NNC_KERNELS_WINOGRAD_LAYOUT_H_
#define NNC_KERNELS_WINOGRAD_LAYOUT_H_

#include "kernels/base.h"

namespace nnc::kernels {

// A tile reads `points` inputs for its `outputs`. Where the taps are too many for that, they go in
// groups of `outputs`, and each further group reads the next tile's inputs. An axis of one tap may
// have one point, and is then not transformed.
struct WinogradTiling {
  Index taps, points, outputs;
  NNC_FIELDS(taps, points, outputs)

  NNC_INLINE constexpr Index groups() const {
    const Index beyond_one = taps - (points - outputs + 1);
    return beyond_one > 0 ? 1 + (beyond_one + outputs - 1) / outputs : 1;
  }
};

constexpr Index kMostWinogradPoints = 8;
// The channels or columns that are transformed at a time.
constexpr Index kWinogradWidth = 64;
// The channels whose weights are transformed at a time, where each block does that.
constexpr Index kWinogradDepth = 64;
// Floats after the values of each point. Vectors may spill there, and it spreads the points over a
// cache's sets.
constexpr Index kWinogradGap = 16;

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WINOGRAD_LAYOUT_H_
