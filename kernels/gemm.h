// Float products on packed weights: out = activation(a * weights + bias + residual).
//
// Both the rows and the sum are loop nests over `a`, so one kernel serves matrix products and
// convolutions of any rank, stride and dilation. This file cuts the work into blocks that fit the
// caches and hands rows to the tiles.
#ifndef NNC_KERNELS_GEMM_H_
#define NNC_KERNELS_GEMM_H_

#include "kernels/activation.h"
#include "kernels/product_loops.h"

namespace nnc::kernels {
namespace {

// Independent products, and the strides between them.
struct ProductGroups {
  Index count;
  Index a, weights, bias, out, residual;
  NNC_FIELDS(count, a, weights, bias, out, residual)
};

// Columns are adjacent in `bias`, `residual` and `out`. The first two may be null, and `residual`
// may be `out`.
template <class Weight>
struct GemmArgs {
  const float* a;
  const Weight* weights;
  const float* bias;
  const float* residual;
  float* out;
  ProductGroups groups;
  ProductLoops rows, depth;
  Index columns;
  Index weight_step, panel_step;
  Activation activation;
  NNC_FIELDS(a, weights, bias, residual, out, groups, rows, depth, columns, weight_step, panel_step,
             activation)
};

// Does what a tile's own store does, for columns that end inside a vector.
inline void store_ragged(const TileBuffer<kTileColumns>& buffer, Index rows,
                         const TileResult& result, Index first, Index columns) {
  for (Index r = 0; r < rows; ++r) {
    for (Index column = first; column < columns; column += kLanes) {
      Vec v = load(buffer.sums[r] + (column - first));
      for (int i = 0; i < result.addend_count; ++i) {
        v += load_up_to(result.addends[i][r] + column, columns - column);
      }
      if (result.clamps) v = at_most(at_least(v, splat(result.low)), splat(result.high));
      store_up_to(result.out[r] + column, v, columns - column);
    }
  }
}

inline void activate_rows(const Activation& activation, const TileFactors& factors,
                          const TileResult& result, Index columns) {
  float* const* out = result.out;
  if (factors.repeats > 1) {  // so the rows are adjacent
    return activate(activation, out[0], out[0], factors.repeats * result.out_step);
  }
  const Index rows = factors.rows;
  for (Index first = 0, last = 0; first < rows; first = ++last) {
    while (last + 1 < rows && out[last + 1] == out[last] + columns) ++last;
    activate(activation, out[first], out[first], (last - first + 1) * columns);
  }
}

// A way to multiply rows by some columns of the weights, from a panel's first column on.
template <Sharing kSharing>
struct PanelTiles {
  static constexpr Index kPanelColumns = kPanelWidth;
  static constexpr Index kColumnStride = kSharing == Sharing::depthwise ? 1 : 0;  // through `a`

  static bool can_repeat(Index columns) { return kTilesEndAnywhere || columns % kTileLanes == 0; }

  template <class Weight>
  static void multiply(const TileFactors& factors, const Weight* weights, const TileResult& result,
                       Index columns) {
    Index first_ragged = columns;
    if (!can_repeat(columns)) first_ragged -= columns % kTileColumns;
    if (first_ragged > 0) multiply_rows<kSharing>(factors, weights, result, first_ragged);
    if (first_ragged == columns) return;

    TileFactors ragged = factors;
    for (Index r = 0; r < factors.rows; ++r) ragged.a[r] += first_ragged * kColumnStride;
    TileBuffer<kTileColumns> buffer;
    multiply_rows<kSharing>(ragged, weights + first_ragged / kPanelWidth * factors.panel_step,
                            buffer.result, columns - first_ragged);
    store_ragged(buffer, factors.rows, result, first_ragged, columns);
  }
};

// One block of the sum, for some columns of one group.
template <class Weight>
struct ProductBlock {
  const float* a;
  const Weight* weights;
  const float* bias;
  const float* residual;
  float* out;
  Index columns;
  bool resumes;  // `out` holds the earlier blocks, with the bias and the residual
  Activation activation;
};

template <class Tiles, class Weight>
NNC_INLINE ProductBlock<Weight> block_at(const GemmArgs<Weight>& args, Index group,
                                         const DepthBlocks& depth, Index column, Index width) {
  const ProductGroups& groups = args.groups;
  const Index panel = column / Tiles::kPanelColumns, term = depth.first_term();
  return {args.a + group * groups.a + column * Tiles::kColumnStride,
          args.weights + group * groups.weights + panel * args.panel_step + term * args.weight_step,
          args.bias && term == 0 ? args.bias + group * groups.bias + column : nullptr,
          args.residual && term == 0 ? args.residual + group * groups.residual + column : nullptr,
          args.out + group * groups.out + column,
          args.columns - column < width ? args.columns - column : width,
          term > 0,
          depth.is_last() ? args.activation : Activation{}};
}

// An activation as two bounds. They are infinite unless it is a ReLU or a clip.
struct Clamp {
  NNC_INLINE explicit Clamp(const Activation& activation)
      : is_all(activation.fn == Fn::Identity || activation.fn == Fn::Relu ||
               activation.fn == Fn::Clip) {
    if (activation.fn == Fn::Relu) low = 0;
    if (activation.fn == Fn::Clip) low = activation.alpha, high = activation.beta;
  }

  bool is_all;
  float low = -kInfinity, high = kInfinity;
};

// The tiles apply a ReLU or a clip themselves. Returns whether that is all of the activation.
NNC_INLINE bool choose_clamp(const Activation& activation, TileResult& result) {
  const Clamp clamp(activation);
  result.clamps = clamp.is_all && activation.fn != Fn::Identity;
  result.low = clamp.low;
  result.high = clamp.high;
  return clamp.is_all;
}

// Whether a tile should go on down evenly spaced rows, `spacing` apart in the result. Beside a long
// sum, setting each up costs little, and memory takes long rows faster one after another.
NNC_INLINE bool suits_repeats(Index terms, Index columns, Index spacing, bool activates_later) {
  constexpr Index kLongestSum = 128, kLongestRow = 1024;
  return terms <= kLongestSum &&
         (spacing == columns || (!activates_later && spacing <= kLongestRow));
}

// How many tiles to take at once from evenly spaced rows. Their results stay in L1.
NNC_INLINE Index count_repeats(Index rows) {
  constexpr Index kMostRepeats = 16;
  if (rows < 2 * kTileRows) return 1;
  return rows < kMostRepeats * kTileRows ? rows / kTileRows : kMostRepeats;
}

// A processor follows a row only once it has missed its first lines. So while one long tile is
// summed, its results and the start of the next tile's rows arrive.
NNC_INLINE void prefetch_ahead(const TileFactors& factors, const TileResult& result,
                               const float* next, Index spacing) {
  constexpr Index kLine = 16, kLongSum = 128;
  if (kProfile.cache == 0 || factors.run_step != 1 || factors.run_length < kLongSum) return;
  next += factors.run_offsets[0];
  for (Index r = 0; r < factors.rows; ++r, next += spacing) {
    for (Index i = 0; i < result.columns; i += kLine) __builtin_prefetch(result.out[r] + i, 1, 2);
    for (Index i = 0; i < kLongSum; i += kLine) __builtin_prefetch(next + i, 0, 2);
  }
}

template <class Tiles, class Weight>
NNC_INLINE void multiply_block(const ProductLoops& rows, const ProductBlock<Weight>& block,
                               TileFactors& factors) {
  const Index line = rows.rank - 1;
  TileResult result;
  result.columns = block.columns;
  factors.repeat_step = kTileRows * rows.a[line];
  result.out_step = kTileRows * rows.out[line];
  if (block.bias) {
    const float** biases = result.new_addend(0);
    for (int r = 0; r < kTileRows; ++r) biases[r] = block.bias;
  }
  const float** earlier = block.resumes ? result.new_addend(result.out_step) : nullptr;
  const float** residuals =
      block.residual ? result.new_addend(kTileRows * rows.residual[line]) : nullptr;
  const bool activates_later = !choose_clamp(block.activation, result);
  const bool repeats = Tiles::can_repeat(block.columns) &&
                       suits_repeats(factors.runs * factors.run_length, block.columns,
                                     rows.out[line], activates_later);

  ProductCursor row(rows, rows.rank);
  for (Index left = trip_count(rows); left > 0; left -= factors.rows * factors.repeats) {
    factors.rows = next_tile_rows(left);
    factors.repeats = repeats ? count_repeats(row.left_in_line()) : 1;
    for (Index r = 0; r < factors.rows; ++r, row.advance()) {
      factors.a[r] = block.a + row.a;
      result.out[r] = block.out + row.out;
      if (earlier) earlier[r] = result.out[r];
      if (residuals) residuals[r] = block.residual + row.residual;
    }
    if (factors.repeats > 1) row.advance((factors.repeats - 1) * kTileRows);
    if (left > kTileRows) prefetch_ahead(factors, result, block.a + row.a, rows.a[line]);
    Tiles::multiply(factors, block.weights, result, block.columns);
    if constexpr (kLookaheadTerms > 1) {
      factors.ahead += factors.ahead_step * (factors.runs * factors.run_length / kLookaheadTerms);
    }
    if (activates_later) activate_rows(block.activation, factors, result, block.columns);
  }
}

// The columns that every row passes over before the next ones are read. Their weights stay in L2.
NNC_INLINE Index block_width(Index terms) {
  // Where tiles look ahead, so do the next block's.
  constexpr Index kBlockWeights = (kLookaheadTerms > 1 ? 24 : 48) * 1024;
  return (kBlockWeights / kTileColumns / (terms + 1) + 1) * kTileColumns;
}

// Many weights come from memory, and a block's first rows would wait for them. So the tiles of each
// block share out the fetching of the next. After the last one, that is what lies behind it, which
// is likely to be the next layer's.
template <class Weight>
NNC_INLINE void look_ahead(const GemmArgs<Weight>& args, const DepthBlocks& depth, Index column,
                           Index width, TileFactors& factors) {
  constexpr Index kFewestWeights = 1 << 15, kShortestRun = 64;
  constexpr Index kWeightsOfStep = kLookaheadTerms * kPanelWidth;
  factors.ahead = factors.ahead_step = 0;
  if (depth.size() * args.columns < kFewestWeights || factors.run_length < kShortestRun ||
      factors.run_length % kLookaheadTerms != 0 || factors.run_step != 1 ||
      args.weight_step != kPanelWidth) {
    return;
  }
  const Index tiles = trip_count(args.rows) / kTileRows;
  factors.ahead_step = tiles <= kLookaheadTerms ? kPanelWidth : (kWeightsOfStep - 1) / tiles + 1;
  if (column + width < args.columns) {
    factors.ahead = width / kPanelWidth * args.panel_step;
  } else if (depth.is_last()) {
    factors.ahead = whole_panels(args.columns - column) / kPanelWidth * args.panel_step -
                    depth.first_term() * kPanelWidth;
  } else {
    factors.ahead = depth.size() * kPanelWidth - column / kPanelWidth * args.panel_step;
  }
}

template <class Tiles, class Weight>
void multiply_blocks(const GemmArgs<Weight>& args) {
  TileFactors factors;
  factors.weight_step = args.weight_step;
  factors.panel_step = args.panel_step;
  for (Index group = 0; group < args.groups.count; ++group) {
    DepthBlocks depth(args.depth);
    do {
      depth.next(factors);
      const Index width = block_width(depth.size());
      for (Index column = 0; column < args.columns; column += width) {
        if constexpr (kLookaheadTerms > 1) look_ahead(args, depth, column, width, factors);
        multiply_block<Tiles>(args.rows, block_at<Tiles>(args, group, depth, column, width),
                              factors);
      }
    } while (!depth.is_last());
  }
}

template <class Weight>
void packed_gemm(const GemmArgs<Weight>& args) {
  multiply_blocks<PanelTiles<Sharing::matrix>>(args);
}

// Each column is a channel with activations of its own, and channels are adjacent in `a`.
template <class Weight>
void packed_depthwise(const GemmArgs<Weight>& args) {
  multiply_blocks<PanelTiles<Sharing::depthwise>>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_GEMM_H_
