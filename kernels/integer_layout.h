// The sizes that the integer product and its lowering agree on. They are the same for every target.
//
// Packed weights are panels of kBytePanelWidth columns. A row of a panel has a word of four signed
// bytes for each column, which are consecutive steps of the sum, and zero past the end of a run.
// The last row has the int32 sum of each column.
#ifndef NNC_KERNELS_INTEGER_LAYOUT_H_
#define NNC_KERNELS_INTEGER_LAYOUT_H_

#include "kernels/base.h"

namespace nnc::kernels {

constexpr Index kBytesPerWord = 4;
constexpr Index kBytePanelWidth = 16;
constexpr Index kPanelRowBytes = kBytePanelWidth * kBytesPerWord;

// A depthwise product fills only so many bytes of a word, since each is a load of its own.
constexpr Index kTapsPerWord = 3;

// Its tiles are quicker on a window of this many words, which moves by one from row to row.
constexpr int kSlidingWords = 3;

// An unsigned byte is this much more than the signed one that differs in its top bit.
constexpr int kByteBias = 128;

// The kernels may read this many elements past a window.
constexpr Index kIntegerOverread = 16;
constexpr Index kLongIntegerLine = 16;  // of rows: a longer one fills its tiles no better

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_LAYOUT_H_
