// A product with too few columns to fill a vector. Its lanes run along the sum instead.
#ifndef NNC_KERNELS_DOT_H_
#define NNC_KERNELS_DOT_H_

#include "kernels/gemm.h"

namespace nnc::kernels {
namespace {

// Each column of the weights is a panel of its own, and the runs of `a` are contiguous.
struct DotTiles {
  static constexpr Index kPanelColumns = 1;
  static constexpr Index kColumnStride = 0;

  static bool can_repeat(Index) { return false; }

  static void multiply(const TileFactors& factors, const float* weights, const TileResult& result,
                       Index columns) {
    for (Index column = 0; column < columns; ++column) {
      Vec sums[kTileRows];
      sum_rows(factors, weights + column * factors.panel_step, sums);
      for (Index r = 0; r < factors.rows; ++r) {
        float sum = sum_lanes(sums[r]);
        for (int i = 0; i < result.addend_count; ++i) sum += result.addends[i][r][column];
        if (result.clamps && sum < result.low) sum = result.low;
        if (result.clamps && sum > result.high) sum = result.high;
        result.out[r][column] = sum;
      }
    }
  }

  // Rows that a short tile lacks repeat its first.
  static NNC_INLINE void sum_rows(const TileFactors& factors, const float* weights, Vec* out) {
    const float* a[kTileRows];
    Vec sums[kTileRows];
    NNC_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      a[r] = factors.a[r < factors.rows ? r : 0];
      sums[r] = Vec{};
    }
    const Index tail = factors.run_length % kLanes;
    for (Index run = 0; run < factors.runs; ++run, weights += tail) {
      Index offset = factors.run_offsets[run];
      for (Index left = factors.run_length / kLanes; left > 0; --left) {
        NNC_UNROLL
        for (int r = 0; r < kTileRows; ++r) {
          sums[r] = fma(load(a[r] + offset), load(weights), sums[r]);
        }
        offset += kLanes;
        weights += kLanes;
      }
      if (tail == 0) continue;
      NNC_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        sums[r] = fma(load_partial(a[r] + offset, tail), load_partial(weights, tail), sums[r]);
      }
    }
    NNC_UNROLL
    for (int r = 0; r < kTileRows; ++r) out[r] = sums[r];
  }
};

template <class Weight>
void packed_dot(const GemmArgs<Weight>& args) {
  multiply_blocks<DotTiles>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_DOT_H_
