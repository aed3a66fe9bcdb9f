// The register tiles of an integer product: some rows by some vectors of columns, over the whole
// sum. Each row has an address of its own, so a tile may span the lines of an image.
#ifndef NNC_KERNELS_INTEGER_TILES_H_
#define NNC_KERNELS_INTEGER_TILES_H_

#include "kernels/byte_products.h"

namespace nnc::kernels {
namespace {

// The loops of a sum, the innermost first. Loop 0 is a run of the weights, and takes a word of them
// at a time. Loops 0 and 1 are a plane.
struct SumLoops {
  Index extents[kMaxRank], strides[kMaxRank];
  Index planes;
  NNC_FIELDS(extents, strides, planes)

  NNC_INLINE Index start_of(Index plane) const {
    Index start = 0;
    for (int loop = 2; plane > 0; plane /= extents[loop++]) {
      start += plane % extents[loop] * strides[loop];
    }
    return start;
  }
};

// From a block's first column of a panel row to that of one of its vectors.
NNC_INLINE Index vector_offset(int vector, Index panel_step) {
  const Index column = Index{vector} * kLanes;
  return column / kBytePanelWidth * panel_step + column % kBytePanelWidth * kBytesPerWord;
}

template <class Way>
struct TileOperands {
  Way way;
  const SumLoops& depth;
  const typename Way::Input* a;
  const std::int8_t* weights;
  Index panel_step;
  const UintVec* initial;  // for each vector
};

template <int kRows, int kVectors>
struct SumTile {
  UintVec sums[kRows][kVectors];

  NNC_INLINE explicit SumTile(const UintVec* initial) {
    NNC_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = initial[i % kVectors];
  }
  NNC_INLINE void store(UintVec* to, Index vector_step) const {
    NNC_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      to[i % kVectors * vector_step + i / kVectors] = sums[i / kVectors][i % kVectors];
    }
  }
};

// All columns meet the same activations, and those of a run lie side by side.
template <class Way>
struct DenseTiles {
  static constexpr int kMostVectors = kRegisters / 8;
  static constexpr bool kIsDepthwise = false;

  template <int kRows, int kVectors>
  static NNC_NOINLINE void sum(const TileOperands<Way>& in, const Index* rows, Index /*row_step*/,
                               UintVec* to, Index vector_step) {
    const Way way = in.way;
    const SumLoops& depth = in.depth;
    const std::int8_t* weights = in.weights;
    const typename Way::Input* a[kRows];
    NNC_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = in.a + rows[r];
    SumTile<kRows, kVectors> tile(in.initial);
    for (Index plane = 0; plane < depth.planes; ++plane) {
      Index start = depth.start_of(plane);
      for (Index runs = depth.extents[1]; runs > 0; --runs, start += depth.strides[1]) {
        for (Index k = start, end = k + depth.extents[0]; k < end; k += kBytesPerWord) {
          typename Way::Weights words[kVectors];
          NNC_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            words[v] = way.load(weights + vector_offset(v, in.panel_step));
          }
          weights += kPanelRowBytes;
          NNC_UNROLL
          for (int r = 0; r < kRows; ++r) {
            const auto x = way.spread(a[r] + k);
            NNC_UNROLL
            for (int v = 0; v < kVectors; ++v)
              tile.sums[r][v] = way.add(tile.sums[r][v], x, words[v]);
          }
        }
      }
    }
    tile.store(to, vector_step);
  }
};

// Each column has activations of its own, and those of neighbouring columns lie side by side.
template <class Way>
class DepthwiseTiles {
  using Input = typename Way::Input;

 public:
  static constexpr int kMostVectors = 1;
  static constexpr bool kIsDepthwise = true;

  // `row_step` is zero unless the rows are evenly spaced.
  template <int kRows, int kVectors>
  static NNC_NOINLINE void sum(const TileOperands<Way>& in, const Index* rows, Index row_step,
                               UintVec* to, Index vector_step) {
    const Way way = in.way;
    const SumLoops& depth = in.depth;
    const Index run_bytes = (depth.extents[0] + kTapsPerWord - 1) / kTapsPerWord * kPanelRowBytes;
    const bool slides =
        kRows > 1 && row_step != 0 && row_step == depth.strides[1] && depth.extents[1] == kSlide;
    SumTile<kRows, 1> tile(in.initial);
    for (Index plane = 0; plane < depth.planes; ++plane) {
      const std::int8_t* weights = in.weights + plane * depth.extents[1] * run_bytes;
      const Input* a = in.a + depth.start_of(plane);
      for (Index left = depth.extents[0]; left > 0; left -= kTapsPerWord) {
        // Past the end of a run the weights are zero, and its last tap is read again.
        const Input* second = left > 1 ? a + depth.strides[0] : a;
        const Taps taps{a, second, left > 2 ? second + depth.strides[0] : second};
        if (slides) {
          add_sliding(tile, way, taps, rows[0], row_step, weights, run_bytes);
        } else {
          add_runs(tile, way, taps, rows, depth, weights, run_bytes);
        }
        a += kTapsPerWord * depth.strides[0];
        weights += kPanelRowBytes;
      }
    }
    tile.store(to, vector_step);
  }

 private:
  static constexpr int kSlide = 3;

  struct Taps {
    const Input *a, *b, *c;
    NNC_INLINE auto at(const Way& way, Index i) const { return way.gather(a + i, b + i, c + i); }
  };

  template <int kRows>
  static NNC_INLINE void add_runs(SumTile<kRows, 1>& tile, const Way& way, const Taps& taps,
                                  const Index* rows, const SumLoops& depth,
                                  const std::int8_t* weights, Index run_bytes) {
    for (Index run = 0; run < depth.extents[1]; ++run) {
      const auto words = way.load(weights + run * run_bytes);
      NNC_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto x = taps.at(way, rows[r] + run * depth.strides[1]);
        tile.sums[r][0] = way.add(tile.sums[r][0], x, words);
      }
    }
  }

  // The window moves by one of its kSlide runs from row to row, so each run is gathered once.
  template <int kRows>
  static NNC_INLINE void add_sliding(SumTile<kRows, 1>& tile, const Way& way, const Taps& taps,
                                     Index at, Index step, const std::int8_t* weights,
                                     Index run_bytes) {
    const typename Way::Weights words[kSlide] = {way.load(weights), way.load(weights + run_bytes),
                                                 way.load(weights + 2 * run_bytes)};
    NNC_UNROLL
    for (int i = 0; i < kRows + kSlide - 1; ++i, at += step) {
      const auto x = taps.at(way, at);
      NNC_UNROLL
      for (int run = 0; run < kSlide; ++run) {
        const int r = i - run;
        if (r >= 0 && r < kRows) tile.sums[r][0] = way.add(tile.sums[r][0], x, words[run]);
      }
    }
  }
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_TILES_H_
