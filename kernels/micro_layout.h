// The sizes that the integer products of microcontrollers and their lowering agree on.
//
// These cores sum along the depth, so a panel is only as wide as the sums that stay in registers.
// Its weights lie in the order in which they are read, and padding is zero:
//
//   DSP        [2 pairs of columns][steps of 4][2 words][2 taps][2 columns] int8, with each run of
//              adjacent activations padded to whole steps. For bytes the words have a step's even
//              and odd taps, and for int16 its first and last two.
//   Helium     [vectors of activations][4 columns][a vector's taps] int8
//   depthwise  [taps][8 columns] int16, less their zero point
#ifndef NNC_KERNELS_MICRO_LAYOUT_H_
#define NNC_KERNELS_MICRO_LAYOUT_H_

#include "kernels/base.h"

namespace nnc::kernels {

constexpr Index kMicroPanelWidth = 4;
constexpr Index kMicroChannels = 8;  // in a depthwise panel
constexpr Index kMicroBlockRows = 12;
constexpr Index kMicroRowColumns = 32;  // of a block of one row
constexpr Index kMicroLoops = 3;        // over the rows, and over the depth

constexpr Index kDspStep = 4;
constexpr Index kDspTileRows = 3;
constexpr Index kHeliumBytes = 16;

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_LAYOUT_H_
