// The sizes that the 8-bit product and its lowering agree on. They are the same for every target.
//
// Packed weights are panels of kBytePanelWidth columns. A panel has a row of 32-bit words for each
// four steps of the sum, with one word of four unsigned bytes for each column, and then a row with
// the sum of each column. Signed weights are stored plus 128, and padding is zero.
#ifndef NNC_KERNELS_INTEGER_LAYOUT_H_
#define NNC_KERNELS_INTEGER_LAYOUT_H_

#include "kernels/base.h"

namespace nnc::kernels {

constexpr Index kBytesPerWord = 4;
constexpr Index kBytePanelWidth = 16;
constexpr Index kBytePanelsPerTile = 2;  // the count of panels is a multiple of this

// Activations are staged this many rows at a time. A row takes two runs of words, and each run is
// rounded up to a multiple of kStagedWordAlignment.
constexpr Index kStagedByteRows = 48;
constexpr Index kStagedWordAlignment = 16;

// kernels/integer_product.h reads panels of signed bytes, with no row of sums. It may read this
// many elements past a window, and its sum has this many loops.
constexpr Index kIntegerOverread = 16;
constexpr Index kIntegerDepthLoops = 3;
constexpr Index kLongIntegerLine = 16;  // of rows: a longer one fills its tiles no better

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_LAYOUT_H_
