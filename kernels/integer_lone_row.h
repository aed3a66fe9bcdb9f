// A single row of bytes on AVX2 without dot products, which has no other rows to share the widening
// of its weights with. So they stay bytes: the multiply-add of byte pairs cannot saturate if it is
// given four bits of each activation at a time.
#ifndef NNC_KERNELS_INTEGER_LONE_ROW_H_
#define NNC_KERNELS_INTEGER_LONE_ROW_H_

#include "kernels/integer_tiles.h"

#ifdef NNC_SIMD_AVX2
namespace nnc::kernels {
namespace {

struct ByteNibbles : ByteInputs<true> {
  // Of the low and of the high four bits: the activations, or their 16-bit sums.
  struct Nibbles {
    UintVec low, high;
  };
  // Each adds two products of at most 15 * 128.
  static constexpr Index kMostWords = 8;

  NNC_INLINE Nibbles spread(const void* four) const {
    const UintVec bytes = broadcast_word(four) ^ flip_;
    return {bytes & 0xf * kEachByte, bytes >> 4 & 0xf * kEachByte};
  }
  static NNC_INLINE Nibbles add(const Nibbles& sums, const Nibbles& x, UintVec weights) {
    return {add_products(sums.low, x.low, weights), add_products(sums.high, x.high, weights)};
  }
  static NNC_INLINE UintVec widen(UintVec sums, const Nibbles& partial) {
    const UintVec ones = UintVec{} + 0x00010001;
    return add_signed_pairs<false>(add_signed_pairs<false>(sums, partial.low, ones), partial.high,
                                   ones << 4);
  }

 private:
  static NNC_INLINE UintVec add_products(UintVec sums, UintVec x, UintVec weights) {
    UintVec products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(x), "x"(weights));
    return sums;
  }
};

struct LoneRowTiles {
  static constexpr int kMostRows = 1, kMostVectors = 4;
  static constexpr bool kIsDepthwise = false;

  template <int kVectors>
  static NNC_INLINE void add(UintVec (&sums)[1][kVectors], const TileOperands<ByteNibbles>& in,
                             const Index* rows, Index /*row_step*/) {
    const std::uint8_t* const a = in.a + rows[0];
    const std::int8_t* row = in.weights;
    for (Index word = 0; word < in.words.count;) {
      const Index left = in.words.count - word;
      const Index end = word + (left < ByteNibbles::kMostWords ? left : ByteNibbles::kMostWords);
      ByteNibbles::Nibbles partial[kVectors] = {};
      for (; word < end; ++word, row += kPanelRowBytes) {
        const ByteNibbles::Nibbles x = in.way.spread(a + in.words.places[word]);
        NNC_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const UintVec weights = load_words(row + vector_offset(v, in.panel_step));
          partial[v] = ByteNibbles::add(partial[v], x, weights);
        }
      }
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[0][v] = ByteNibbles::widen(sums[0][v], partial[v]);
    }
  }
};

}  // namespace
}  // namespace nnc::kernels
#endif

#endif  // NNC_KERNELS_INTEGER_LONE_ROW_H_
