// A product whose weights come from memory and which may have a single row, as a decoder's has for
// each token. That row waits for nothing but the weights. The processor fetches them fastest as a
// few long streams, unprompted, so each stream takes a stretch of the panels from front to back.
#ifndef NNC_KERNELS_LONE_ROW_H_
#define NNC_KERNELS_LONE_ROW_H_

#include "kernels/gemm.h"

namespace nnc::kernels {
namespace {

constexpr int kPanelVectors = kPanelWidth / kLanes;
constexpr int kWeightStreams = 4 * kPanelVectors < kRegisters ? 4 : 2;

// Stores a panel's sums, but for the activation.
template <class Weight>
NNC_INLINE void store_lone_panel(const GemmArgs<Weight>& args, Index panel,
                                 const Vec (&sums)[kPanelVectors]) {
  NNC_UNROLL
  for (int v = 0; v < kPanelVectors; ++v) {
    const Index first = panel * kPanelWidth + v * kLanes, left = args.columns - first;
    if (left <= 0) break;
    Vec sum = sums[v];
    if (args.bias) sum += load_up_to(args.bias + first, left);
    if (args.residual) sum += load_up_to(args.residual + first, left);
    store_up_to(args.out + first, sum, left);
  }
}

// The panel `first`, and those that follow it at this spacing. A stream that has run past the last
// panel reads the first stream's, and stores nothing.
template <class Weight>
NNC_INLINE void multiply_lone_row(const GemmArgs<Weight>& args, Index first, Index spacing) {
  const Weight* panels[kWeightStreams];
  NNC_UNROLL
  for (int s = 0; s < kWeightStreams; ++s) {
    const Index panel = first + s * spacing;
    panels[s] =
        args.weights + (panel * kPanelWidth < args.columns ? panel : first) * args.panel_step;
  }
  Vec sums[kWeightStreams][kPanelVectors] = {};
  const Index depth = args.depth.extents[0], step = args.depth.a[0];
  for (Index term = 0; term < depth; ++term) {
    const Vec a = splat(args.a[term * step]);
    NNC_UNROLL
    for (int s = 0; s < kWeightStreams; ++s) {
      NNC_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        sums[s][v] = fma(load_weights(panels[s] + term * kPanelWidth + v * kLanes), a, sums[s][v]);
      }
    }
  }
  NNC_UNROLL
  for (int s = 0; s < kWeightStreams; ++s) store_lone_panel(args, first + s * spacing, sums[s]);
}

// As packed_gemm, for one group of dense panels.
template <class Weight>
void packed_row_gemm(const GemmArgs<Weight>& args) {
  if (trip_count(args.rows) != 1 || args.depth.rank != 1) return packed_gemm(args);
  constexpr Index kColumns = kWeightStreams * kPanelWidth;
  const Index stretch = (args.columns + kColumns - 1) / kColumns;
  for (Index panel = 0; panel < stretch; ++panel) multiply_lone_row(args, panel, stretch);
  if (args.activation.fn != Fn::Identity) {
    activate(args.activation, args.out, args.out, args.columns);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_LONE_ROW_H_
