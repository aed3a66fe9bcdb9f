// The register tiles of an integer product: some rows by some vectors of columns, over the whole
// sum. Each row has an address of its own, so a tile may span the lines of an image.
#ifndef NNC_KERNELS_INTEGER_TILES_H_
#define NNC_KERNELS_INTEGER_TILES_H_

#include "kernels/byte_products.h"
#include "kernels/row_chunk.h"

namespace nnc::kernels {
namespace {

// The words of a sum.
struct SumWords {
  const std::int32_t* places;  // of their activations, as kernels/word_places.h lists them
  Index count;
  Index slide;  // between kSlidingWords words whose taps lie alike, or else zero
  NNC_FIELDS(places, count, slide)
};

// From a block's first column of a panel row to that of one of its vectors.
NNC_INLINE Index vector_offset(int vector, Index panel_step) {
  const Index column = Index{vector} * kLanes;
  return column / kBytePanelWidth * panel_step + column % kBytePanelWidth * kBytesPerWord;
}

// Keeps GCC from forming each address anew from its parts, with all the registers that takes.
template <class T>
NNC_INLINE const T* in_register(const T* address) {
#if !defined(__clang__)
  __asm__("" : "+r"(address));
#endif
  return address;
}

template <class Way>
struct TileOperands {
  Way way;
  SumWords words;
  const typename Way::Input* a;
  const std::int8_t* weights;
  Index panel_step;
};

// All columns meet the same activations, and those of a word lie side by side.
struct DenseTiles {
  static constexpr int kMostRows = kMostTileRows, kMostVectors = kRegisters / 8;
  static constexpr bool kIsDepthwise = false;

  template <class Way, int kRows, int kVectors>
  static NNC_INLINE void add(UintVec (&sums)[kRows][kVectors], const TileOperands<Way>& in,
                             const Index* rows, Index /*row_step*/) {
    const typename Way::Input* a[kRows];
    NNC_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = in_register(in.a + rows[r]);
    const std::int8_t* row = in.weights;
    const std::int32_t* end = in.words.places + in.words.count;
    for (const std::int32_t* place = in.words.places; place != end; ++place) {
      typename Way::Weights weights[kVectors];
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v)
        weights[v] = Way::load(row + vector_offset(v, in.panel_step));
      row += kPanelRowBytes;
      NNC_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto x = in.way.spread(a[r] + *place);
        NNC_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = Way::add(sums[r][v], x, weights[v]);
      }
    }
  }
};

// Each column has activations of its own, and those of neighbouring columns lie side by side.
class DepthwiseTiles {
 public:
  static constexpr int kMostRows = kMostTileRows, kMostVectors = 1;
  static constexpr bool kIsDepthwise = true;

  // `row_step` is zero unless the rows are evenly spaced.
  template <class Way, int kRows>
  static NNC_INLINE void add(UintVec (&sums)[kRows][1], const TileOperands<Way>& in,
                             const Index* rows, Index row_step) {
    if (kRows > 1 && row_step != 0 && row_step == in.words.slide) {
      return add_sliding(sums, in, in.a + rows[0]);
    }
    const typename Way::Input* a[kRows];
    NNC_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = in_register(in.a + rows[r]);
    for (Index word = 0; word < in.words.count; ++word) {
      const auto weights = Way::load(in.weights + word * kPanelRowBytes);
      const std::int32_t* taps = in.words.places + word * kTapsPerWord;
      NNC_UNROLL
      for (int r = 0; r < kRows; ++r)
        sums[r][0] = Way::add(sums[r][0], gather(in.way, a[r], taps), weights);
    }
  }

 private:
  template <class Way>
  static NNC_INLINE auto gather(const Way& way, const typename Way::Input* a,
                                const std::int32_t* taps) {
    return way.gather(a + taps[0], a + taps[1], a + taps[2]);
  }

  // Neighbouring rows share all words of activations but one, so each is gathered once.
  template <class Way, int kRows>
  static NNC_INLINE void add_sliding(UintVec (&sums)[kRows][1], const TileOperands<Way>& in,
                                     const typename Way::Input* a) {
    typename Way::Weights weights[kSlidingWords];
    NNC_UNROLL
    for (int word = 0; word < kSlidingWords; ++word)
      weights[word] = Way::load(in.weights + word * kPanelRowBytes);
    NNC_UNROLL
    for (int i = 0; i < kRows + kSlidingWords - 1; ++i, a = in_register(a + in.words.slide)) {
      const auto x = gather(in.way, a, in.words.places);
      NNC_UNROLL
      for (int word = 0; word < kSlidingWords; ++word) {
        const int r = i - word;
        if (r >= 0 && r < kRows) sums[r][0] = Way::add(sums[r][0], x, weights[word]);
      }
    }
  }
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_TILES_H_
