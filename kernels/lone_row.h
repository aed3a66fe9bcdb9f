// A product whose weights come from memory and which may have a single row, as a decoder's has for
// each token. That row waits for nothing but the weights, and the processor fetches them fastest
// from front to back, unprompted. A tile would read several panels at once, and then start afresh.
#ifndef NNC_KERNELS_LONE_ROW_H_
#define NNC_KERNELS_LONE_ROW_H_

#include "kernels/gemm.h"

namespace nnc::kernels {
namespace {

// The panel that starts at `column`, but for the activation.
template <class Weight>
NNC_INLINE void multiply_lone_row(const GemmArgs<Weight>& args, Index column) {
  constexpr int kVectors = kPanelWidth / kLanes;
  constexpr int kChains = kVectors < 4 ? 4 / kVectors : 1;  // which hide an addition's latency
  const Index depth = args.depth.extents[0], step = args.depth.a[0];
  const Weight* const panel = args.weights + column / kPanelWidth * args.panel_step;
  Vec sums[kChains][kVectors] = {};
  const auto add = [&](Index term, Vec(&to)[kVectors]) {
    const Vec a = splat(args.a[term * step]);
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      to[v] = fma(load_weights(panel + term * kPanelWidth + v * kLanes), a, to[v]);
    }
  };
  Index term = 0;
  for (; term + kChains <= depth; term += kChains) {
    NNC_UNROLL
    for (int chain = 0; chain < kChains; ++chain) add(term + chain, sums[chain]);
  }
  for (; term < depth; ++term) add(term, sums[0]);

  NNC_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Index first = column + v * kLanes, left = args.columns - first;
    if (left <= 0) break;
    Vec sum = sums[0][v];
    NNC_UNROLL
    for (int chain = 1; chain < kChains; ++chain) sum += sums[chain][v];
    if (args.bias) sum += load_up_to(args.bias + first, left);
    if (args.residual) sum += load_up_to(args.residual + first, left);
    store_up_to(args.out + first, sum, left);
  }
}

// As packed_gemm, for one group of dense panels.
template <class Weight>
void packed_row_gemm(const GemmArgs<Weight>& args) {
  if (trip_count(args.rows) != 1 || args.depth.rank != 1) return packed_gemm(args);
  for (Index column = 0; column < args.columns; column += kPanelWidth) {
    multiply_lone_row(args, column);
  }
  if (args.activation.fn != Fn::Identity)
    activate(args.activation, args.out, args.out, args.columns);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_LONE_ROW_H_
