// Register tiles for one step of a recurrent layer: evenly spaced rows times whole float panels.
//
// A step's sums are short, and the next step waits for them. So these leave out all that the tiles
// of tile.h set up for windows and epilogues.
#ifndef NNC_KERNELS_STEP_TILES_H_
#define NNC_KERNELS_STEP_TILES_H_

#include "kernels/tile.h"

namespace nnc::kernels {
namespace {

constexpr int kPanelsInTile = kTileColumns / kPanelWidth;
constexpr int kVectorsInPanel = kPanelWidth / kLanes;

// What all tiles of a product share.
struct StepFactors {
  Index row_step, panel_step;
  Index depth;
  Index out_step;  // from one row of sums to the next
};

template <int kRows, int kPanels>
struct StepTile {
  static constexpr int kVectors = kPanels * kVectorsInPanel;
  // Sums in one register wait for each other, so a small tile keeps several apart.
  static constexpr int kSums = kRows * kVectors;
  static constexpr int kChains = kSums <= 2 ? 4 : 1 + (kSums <= 4);

  // A short loop is as fast wherever it lies only if it takes two terms a trip.
  static constexpr int kTermsInTrip = kChains > 1 ? kChains : 1 + (kRows > 1 && kSums <= 8);

  const StepFactors& factors;
  const float* weights;
  const float* a[kRows];

  NNC_INLINE void add_term(Index k, Vec (&sums)[kRows][kVectors]) const {
    Vec row[kVectors];
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const float* panel = weights + v / kVectorsInPanel * factors.panel_step + k * kPanelWidth;
      if (kRows > 1 && v % kVectorsInPanel == 0) __builtin_prefetch(panel + kPrefetchWeights);
      row[v] = load(panel + v % kVectorsInPanel * kLanes);
      if (kRows > 1) row[v] = in_register(row[v]);
      if (kRows >= kVectors) continue;
      // The shorter side stays in registers while the longer one passes through.
      NNC_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = fma(row[v], a[r][k], sums[r][v]);
    }
    NNC_UNROLL
    for (int r = 0; r < kRows && kRows >= kVectors; ++r) {
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = fma(row[v], a[r][k], sums[r][v]);
    }
  }

  NNC_INLINE void sum(float* out) const {
    Vec sums[kChains][kRows][kVectors] = {};
    Index k = 0;
    for (; k + kTermsInTrip <= factors.depth; k += kTermsInTrip) {
      NNC_UNROLL
      for (int i = 0; i < kTermsInTrip; ++i) add_term(k + i, sums[i % kChains]);
    }
    for (; kTermsInTrip > 1 && k < factors.depth; ++k) add_term(k, sums[0]);
    const Index out_step = factors.out_step;
    NNC_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const int r = i / kVectors, v = i % kVectors;
      NNC_UNROLL
      for (int chain = kChains - 1; chain > 0; --chain) {
        sums[(chain - 1) / 2][r][v] += sums[chain][r][v];
      }
      store(out + r * out_step + v * kLanes, sums[0][r][v]);
    }
  }
};

template <int kRows, int kPanels>
NNC_NOINLINE void sum_step_tile(const StepFactors& factors, const float* a, const float* weights,
                                float* out) {
  StepTile<kRows, kPanels> tile{factors, weights, {}};
  NNC_UNROLL
  for (int r = 0; r < kRows; ++r) {
    tile.a[r] = a + r * factors.row_step;
    __asm__("" : "+r"(tile.a[r]));  // or GCC finds each row again for each term
  }
  tile.sum(out);
}

// Covers the panels with the widest tiles that fit the registers.
template <int kRows, int kPanels = kPanelsInTile>
NNC_INLINE void sum_step_panels(const StepFactors& factors, const float* a, const float* weights,
                                Index panels, float* out) {
  constexpr int kVectors = kPanels * kVectorsInPanel;
  constexpr int kOperands = (kRows < kVectors ? kRows : kVectors) + 1;
  if constexpr (kPanels == 1 || kRows * kVectors + kOperands <= kRegisters) {
    for (; panels >= kPanels; panels -= kPanels) {
      // Two and two are faster than three and one.
      if (kPanels == 3 && panels == 4) break;
      sum_step_tile<kRows, kPanels>(factors, a, weights, out);
      weights += kPanels * factors.panel_step;
      out += kPanels * kPanelWidth;
    }
    if (panels == 0) return;
  }
  if constexpr (kPanels > 1) sum_step_panels<kRows, kPanels - 1>(factors, a, weights, panels, out);
}

// Up to kTileRows rows times any number of panels.
template <int kRows = 1>
NNC_INLINE void sum_step_rows(const StepFactors& factors, const float* a, Index rows,
                              const float* weights, Index panels, float* out) {
  if constexpr (kRows < kTileRows) {
    if (rows != kRows) return sum_step_rows<kRows + 1>(factors, a, rows, weights, panels, out);
  }
  sum_step_panels<kRows>(factors, a, weights, panels, out);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_STEP_TILES_H_
