// Float products on packed weights: out = activation(a * weights + bias + residual).
//
// Both the rows and the sum are loop nests over `a`, so one kernel serves matrix products and
// convolutions of any rank, stride and dilation. This file cuts the work into blocks that fit the
// caches and hands rows to the tiles.
#ifndef NNC_KERNELS_GEMM_H_
#define NNC_KERNELS_GEMM_H_

#include "kernels/activation.h"
#include "kernels/tile.h"

namespace nnc::kernels {
namespace {

// Nested loops, with the stride that each takes through the tensors that it walks.
struct ProductLoops {
  Index rank;
  Index extents[kMaxRank];
  Index a[kMaxRank], out[kMaxRank], residual[kMaxRank];
  NNC_FIELDS(rank, extents, a, out, residual)
};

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

NNC_INLINE Index trip_count(const ProductLoops& loops) {
  Index count = 1;
  for (Index axis = 0; axis < loops.rank; ++axis) count *= loops.extents[axis];
  return count;
}

// A place in the first `rank` loops of a nest. A step of the last one takes only registers.
class ProductCursor {
 public:
  NNC_INLINE ProductCursor(const ProductLoops& loops, Index rank)
      : loops_(loops), inner_(rank - 1), left_(rank > 0 ? loops.extents[inner_] : 0) {}

  NNC_INLINE void advance() {
    if (--left_ > 0) return move(inner_, 1);
    a = out = residual = 0;
    if (inner_ <= 0) return;
    left_ = loops_.extents[inner_];
    Index rest = ++passes_;
    for (Index axis = inner_ - 1; axis > 0; rest /= loops_.extents[axis--]) {
      move(axis, rest % loops_.extents[axis]);
    }
    move(0, rest);
  }

  // The places that remain in the last loop, which are evenly spaced. `skip` takes fewer.
  Index left_in_line() const { return left_; }
  NNC_INLINE void skip(Index steps) {
    left_ -= steps;
    move(inner_, steps);
  }

  Index a = 0, out = 0, residual = 0;

 private:
  NNC_INLINE void move(Index axis, Index steps) {
    a += steps * loops_.a[axis];
    out += steps * loops_.out[axis];
    residual += steps * loops_.residual[axis];
  }

  const ProductLoops& loops_;
  Index inner_, left_;
  Index passes_ = 0;  // of the last loop
};

// Cuts the sum into blocks, each of several whole runs or of a piece of a long one.
class DepthBlocks {
 public:
  explicit DepthBlocks(const ProductLoops& loops)
      : loops_(loops), left_(trip_count(loops)), run_(loops, loops.rank - 1) {}

  bool done() const { return left_ == 0; }

  // Points `factors` at the next block. An empty sum is one block without runs.
  void next(TileFactors& factors) {
    const Index inner = loops_.rank - 1;
    const Index run_left = loops_.extents[inner] - within_run_;
    factors.run_offsets = offsets_;
    factors.run_step = loops_.a[inner];
    factors.run_length = run_left > kMaxDepth ? kMaxDepth * 3 / 4 : run_left;
    factors.runs = 0;
    const bool whole_runs = factors.run_length == loops_.extents[inner];
    while (left_ > 0) {
      offsets_[factors.runs++] = run_.a + within_run_ * factors.run_step;
      left_ -= factors.run_length;
      within_run_ += factors.run_length;
      if (within_run_ == loops_.extents[inner]) {
        within_run_ = 0;
        run_.advance();
      }
      const bool full = factors.runs == kMaxRuns || factors.runs * factors.run_length >= kMaxDepth;
      if (full || !whole_runs) break;
    }
  }

 private:
  static constexpr Index kMaxDepth = 1024;
  static constexpr Index kMaxRuns = 64;

  const ProductLoops& loops_;
  Index left_;
  ProductCursor run_;
  Index within_run_ = 0;
  Index offsets_[kMaxRuns];
};

// The tiles apply a ReLU or a clip themselves.
inline void choose_clamp(const Activation& activation, TileResult& result) {
  const bool is_relu = activation.fn == Fn::Relu;
  result.clamps = is_relu || activation.fn == Fn::Clip;
  result.low = is_relu ? 0 : activation.alpha;
  result.high = is_relu ? __builtin_inff() : activation.beta;
}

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

  static bool can_repeat(Index columns) { return columns % kLanes == 0; }

  template <class Weight>
  static void multiply(const TileFactors& factors, const Weight* weights, const TileResult& result,
                       Index columns) {
    Index first_ragged = columns;
    if (columns % kLanes != 0) first_ragged -= columns % kTileColumns;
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
struct ProductBlock {
  Index group;
  Index first_column, columns;
  Index first_depth;
  bool is_last;
};

// Beside a longer sum, setting a tile up costs little.
constexpr Index kLongestRepeatedSum = 128;
// Longer rows go out to memory, which takes them faster one after another.
constexpr Index kLongestRepeatedRow = 1024;

// How many tiles to take at once from evenly spaced rows. Their results stay in L1.
NNC_INLINE Index count_repeats(Index rows) {
  constexpr Index kMostRepeats = 16;
  if (rows < 2 * kTileRows) return 1;
  return rows < kMostRepeats * kTileRows ? rows / kTileRows : kMostRepeats;
}

template <class Tiles, class Weight>
void multiply_block(const GemmArgs<Weight>& args, const ProductBlock& block, TileFactors& factors) {
  const ProductGroups& groups = args.groups;
  const Index group = block.group, column = block.first_column;
  const float* a = args.a + group * groups.a + column * Tiles::kColumnStride;
  float* out = args.out + group * groups.out + column;
  const float* residual =
      args.residual ? args.residual + group * groups.residual + column : nullptr;
  const Weight* weights = args.weights + group * groups.weights +
                          column / Tiles::kPanelColumns * args.panel_step +
                          block.first_depth * args.weight_step;

  // The first block adds the bias and the residual, and each later one what is there already.
  const bool is_first = block.first_depth == 0;
  TileResult result;
  result.addend_count = 0;
  if (is_first && args.bias) {
    for (const float*& row : result.addends[0]) row = args.bias + group * groups.bias + column;
    ++result.addend_count;
  }
  const float** carried = result.addends[result.addend_count];
  const bool carries = !is_first || residual;
  if (carries) ++result.addend_count;
  const Activation activation = block.is_last ? args.activation : Activation{};
  choose_clamp(activation, result);

  const ProductLoops& rows = args.rows;
  const Index inner = rows.rank - 1;
  const bool activates_later = activation.fn != Fn::Identity && !result.clamps;
  const bool rows_suit = rows.out[inner] == block.columns ||
                         (!activates_later && rows.out[inner] <= kLongestRepeatedRow);
  const bool repeats = Tiles::can_repeat(block.columns) && rows_suit &&
                       factors.runs * factors.run_length <= kLongestRepeatedSum;
  factors.repeat_step = kTileRows * rows.a[inner];
  result.out_step = kTileRows * rows.out[inner];
  if (carries) {
    result.addend_steps[result.addend_count - 1] =
        is_first ? kTileRows * rows.residual[inner] : result.out_step;
  }

  ProductCursor row(rows, rows.rank);
  for (Index left = trip_count(rows); left > 0; left -= factors.rows * factors.repeats) {
    factors.rows = next_tile_rows(left);
    factors.repeats = repeats ? count_repeats(row.left_in_line()) : 1;
    for (Index r = 0; r < factors.rows; ++r) {
      factors.a[r] = a + row.a;
      result.out[r] = out + row.out;
      if (carries) carried[r] = is_first ? residual + row.residual : result.out[r];
      if (r == kTileRows - 1) row.skip((factors.repeats - 1) * kTileRows);
      row.advance();
    }
    Tiles::multiply(factors, weights, result, block.columns);
    if (activates_later) activate_rows(activation, factors, result, block.columns);
  }
}

template <class Tiles, class Weight>
void multiply_blocks(const GemmArgs<Weight>& args) {
  // The weights that every row passes over before the next ones are read. They stay in L2.
  constexpr Index kBlockWeights = 48 * 1024;

  TileFactors factors;
  factors.weight_step = args.weight_step;
  factors.panel_step = args.panel_step;
  for (Index group = 0; group < args.groups.count; ++group) {
    DepthBlocks blocks(args.depth);
    ProductBlock block{group, 0, 0, 0, false};
    while (!block.is_last) {
      blocks.next(factors);
      block.is_last = blocks.done();
      const Index depth = factors.runs * factors.run_length;
      const Index width = (kBlockWeights / kTileColumns / (depth + 1) + 1) * kTileColumns;
      for (Index column = 0; column < args.columns; column += width) {
        block.first_column = column;
        block.columns = args.columns - column < width ? args.columns - column : width;
        multiply_block<Tiles>(args, block, factors);
      }
      block.first_depth += depth;
    }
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
