// A small LSTM or GRU over one sequence, with its input product and the dense layer after it, as
// audio effects run them on every sample.
//
// Each step waits for the one before it, so what counts is the length of that chain. The two outer
// products are free while it waits, and no sequence of gates or states is ever stored.
#ifndef NNC_KERNELS_SMALL_RECURRENT_H_
#define NNC_KERNELS_SMALL_RECURRENT_H_

#include "kernels/gates.h"

// Only generated code knows how often these loops run.
#ifdef NNC_GENERATED
#define NNC_UNROLL_KNOWN _Pragma("GCC unroll 8")
#else
#define NNC_UNROLL_KNOWN
#endif

namespace nnc::kernels {
namespace {

// A row of the table or of `work` has every gate's units side by side, `gate_step` apart.
// The pointers in the second group may be null.
struct SmallRecurrentArgs {
  using Specialized = void;  // generated code compiles the kernel for its sizes

  const float* x;
  const float* table;  // rows: W's, R's, the bias, and what is added to R's product
  float* work;         // scratch: four rows

  const float* initial_h;
  const float* initial_c;
  const float* head;  // [outputs][hidden]; without it, y is each step's h
  const float* head_bias;
  const float* residual;
  float* y;
  float* final_h;
  float* final_c;

  Index steps, inputs, hidden, outputs;
  Index gate_step;  // at least 8, so that no vector spans three gates
  Index row;        // leaves room for a vector after the last gate
  Index x_stride, residual_strides[2];
  NNC_FIELDS(x, table, work, initial_h, initial_c, head, head_bias, residual, y, final_h, final_c,
             steps, inputs, hidden, outputs, gate_step, row, x_stride, residual_strides)
};

// A Strip of one whole row. The lanes past a gate's last unit hold the next gate's first ones, and
// what comes of them is never used.
struct GaplessStrip {
  const CellArgs& cell;
  const CellRow& row;

  template <int kGates, class Stage>
  NNC_INLINE void for_each(Stage stage) const {
    NNC_UNROLL_KNOWN
    for (Index unit = 0; unit < cell.hidden; unit += kLanes) {
      stage(Units{cell, row, unit, kLanes, row.sums + unit, cell.gate_offsets[1]});
    }
  }
};

// out = start + a * matrix, for one row `a`. Sums in one register wait for each other, so a narrow
// tile keeps the even and the odd terms apart.
struct RowProduct {
  static constexpr int kWidestTile = kRegisters < 16 || kLanes == 1 ? 6 : 10;
  static constexpr int kNarrowTile = kWidestTile / 2;
  // Past this, only narrow tiles are small enough to be still in the first cache a step later.
  static constexpr Index kMostCachedWeights = 8 << 10;

  const float* a;
  const float* matrix;
  const float* start;
  float* out;
  Index depth, stride;

  template <int kVectors>
  NNC_INLINE void tile(Index column) const {
    constexpr int kChains = kVectors <= kNarrowTile ? 2 : 1;
    Vec sums[kChains][kVectors] = {};
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[0][v] = load(start + column + v * kLanes);
    const Index whole = depth - depth % kChains;
    NNC_UNROLL_KNOWN
    for (Index k = 0; k < whole; k += kChains) {
      NNC_UNROLL
      for (int chain = 0; chain < kChains; ++chain) add_term(k + chain, column, sums[chain]);
    }
    if (whole < depth) add_term(whole, column, sums[0]);
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (kChains > 1 && whole > 0) sums[0][v] += sums[kChains - 1][v];
      store(out + column + v * kLanes, sums[0][v]);
    }
  }

  template <int kVectors>
  NNC_INLINE void add_term(Index k, Index column, Vec (&sums)[kVectors]) const {
    const Vec factor = splat(a[k]);
    const float* weights = matrix + k * stride + column;
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = fma(factor, load(weights + v * kLanes), sums[v]);
  }

  template <int kVectors = kWidestTile>
  NNC_INLINE void tile_of(Index vectors, Index column) const {
    if (vectors == kVectors) return tile<kVectors>(column);
    if constexpr (kVectors > 1) tile_of<kVectors - 1>(vectors, column);
  }

  // In tiles of one width, of which the last may overlap. Going backwards, it starts with the
  // weights that the last product left in the cache.
  NNC_INLINE void multiply(Index columns, bool backwards) const {
    const Index vectors = (columns + kLanes - 1) / kLanes;
    const Index widest = depth * columns > kMostCachedWeights ? kNarrowTile : kWidestTile;
    const Index tiles = (vectors + widest - 1) / widest;
    const Index width = (vectors + tiles - 1) / tiles;
    for (Index i = 0; i < tiles; ++i) {
      const Index first = (backwards ? tiles - 1 - i : i) * width;
      tile_of(width, (first < vectors - width ? first : vectors - width) * kLanes);
    }
  }
};

NNC_INLINE void load_state(const float* from, float* to, Index hidden) {
  for (Index i = 0; i < hidden; i += kLanes) {
    store(to + i, from ? load_up_to(from + i, hidden - i) : Vec{});
  }
}

NNC_INLINE void store_state(const float* from, float* to, Index hidden) {
  for (Index i = 0; i < hidden; i += kLanes) store_up_to(to + i, load(from + i), hidden - i);
}

NNC_INLINE void apply_head(const SmallRecurrentArgs& args, const float* h, Index step) {
  for (Index output = 0; output < args.outputs; ++output) {
    const float* weights = args.head + output * args.hidden;
    Vec sums{};
    for (Index i = 0; i < args.hidden; i += kLanes) {
      const Index left = args.hidden - i;
      Vec units = load(h + i);
      if (left < kLanes) units = first_lanes(left) ? units : Vec{};
      sums = fma(units, load_up_to(weights + i, left), sums);
    }
    float sum = sum_lanes(sums);
    if (args.head_bias) sum += args.head_bias[output];
    if (args.residual) {
      sum += args.residual[step * args.residual_strides[0] + output * args.residual_strides[1]];
    }
    args.y[step * args.outputs + output] = sum;
  }
}

// Takes 3 gates for a GRU that resets after its product, or 4 for an LSTM. The
// final state may lie over the initial one, and y over x or the residual.
template <int kGates>
NNC_INLINE void small_recurrent(const SmallRecurrentArgs& args) {
  const Index hidden = args.hidden, columns = (kGates - 1) * args.gate_step + hidden,
              row = args.row;
  const float* const recurrent = args.table + args.inputs * row;
  const float* const bias = recurrent + hidden * row;
  float* const sums = args.work;
  float* const input = sums + row;
  float* const h = input + row;
  float* const c = h + row;

  CellArgs cell{};
  cell.hidden = hidden;
  NNC_UNROLL
  for (int gate = 0; gate < kGates; ++gate) cell.gate_offsets[gate] = gate * args.gate_step;
  cell.cell_clip = kInfinity;
  const CellRow places{sums, input, h, h, c, nullptr, nullptr, nullptr};

  if (hidden % kLanes != 0) {
    store(sums + columns, Vec{});
    store(input + columns, Vec{});
  }
  // As in recurrent.h, a sequence without steps ends in a zero state.
  load_state(args.steps > 0 ? args.initial_h : nullptr, h, hidden);
  if (kGates == 4) load_state(args.steps > 0 ? args.initial_c : nullptr, c, hidden);
  for (Index step = 0; step < args.steps; ++step) {
    const float* x = args.x + step * args.x_stride;
    RowProduct{x, args.table, bias, input, args.inputs, row}.multiply(columns, false);
    // The first step need not wait for the copy of its state.
    const float* previous = step == 0 && args.initial_h ? args.initial_h : h;
    RowProduct{previous, recurrent, bias + row, sums, hidden, row}.multiply(columns, step % 2 != 0);
    if constexpr (kGates == 4) {
      update_lstm<QuickGates>(GaplessStrip{cell, places});
    } else {
      update_gru<QuickGates>(GaplessStrip{cell, places});
    }
    if (args.y && args.head) apply_head(args, h, step);
    if (args.y && !args.head) store_state(h, args.y + step * hidden, hidden);
  }
  if (args.final_h) store_state(h, args.final_h, hidden);
  if (args.final_c) store_state(c, args.final_c, hidden);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SMALL_RECURRENT_H_
