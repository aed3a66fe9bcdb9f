// The layout of weights in 8 or 4 bits, which the kernels and their lowering agree on.
//
// A weight is (code - zero) * scale. Each column has a scale and a zero point for each block of
// the sum. Like a panel of floats, a panel has rows of one 32-bit word for each column:
//
//   codes    unsigned. Byte i of a word is its term i or, in 4 bits, its terms i and i + 4.
//   scales   one float32 for each block.
//   zeros    one byte for each block. Without them, the middle code stands for zero.
#ifndef NNC_KERNELS_CODED_LAYOUT_H_
#define NNC_KERNELS_CODED_LAYOUT_H_

#include "kernels/base.h"

namespace nnc::kernels {

constexpr int kWordBytes = 4;

// 32 bits hold the sum of this many products of a code and a rounded activation.
constexpr Index kLongestCodedBlock = 256;

NNC_INLINE constexpr int codes_in_word(Index bits) {
  return bits == 4 ? 2 * kWordBytes : kWordBytes;
}
NNC_INLINE constexpr int code_shift(int term) {
  return term % kWordBytes * 8 + term / kWordBytes * 4;
}

struct CodedLayout {
  Index bits;
  Index depth;
  Index block, blocks;  // the terms of each, which fill whole words, and how many there are
  Index has_zeros;
  NNC_FIELDS(bits, depth, block, blocks, has_zeros)

  NNC_INLINE constexpr Index code_rows() const {
    return bits == 4 ? (depth + 7) >> 3 : (depth + 3) >> 2;
  }
  NNC_INLINE constexpr Index scale_row(Index which) const { return code_rows() + which; }
  NNC_INLINE constexpr Index zero_row(Index which) const {
    return scale_row(blocks) + which / kWordBytes;
  }
  NNC_INLINE constexpr Index rows() const {
    return has_zeros ? zero_row(blocks - 1) + 1 : scale_row(blocks);
  }
  NNC_INLINE constexpr std::uint32_t middle_code() const { return 1U << (bits - 1); }
  NNC_INLINE static constexpr int zero_shift(Index which) {
    return static_cast<int>(which % kWordBytes * 8);
  }
};

// A product copies some rows of activations to scratch memory, each in this many floats. One more
// row's room serves to collect a window.
constexpr Index kMostStagedRows = 32;
NNC_INLINE constexpr Index staged_row_size(Index depth) { return (depth + 15) / 16 * 16 + 16; }

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_LAYOUT_H_
