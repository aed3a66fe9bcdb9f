// A convolution of stride 1 over one or two axes, with fewer multiplications.
//
// It takes a block of tiles at a time: it transforms their inputs, makes one matrix product for
// each point, and transforms those into outputs. A transform spreads an infinity or a NaN over its
// tile, so a tile with such a result is summed again in the ordinary way.
#ifndef NNC_KERNELS_WINOGRAD_H_
#define NNC_KERNELS_WINOGRAD_H_

#include "kernels/gemm.h"
#include "kernels/winograd_tiles.h"

namespace nnc::kernels {
namespace {

struct WinogradScratch {
  Index block;      // the most tiles at a time, without a halo
  float* inputs;    // [points][tiles * channels + gap]
  float* products;  // [points][tiles * width + gap]
  float* weights;   // for a width and a depth, unless they are given transformed
  float* spare;
  NNC_FIELDS(block, inputs, products, weights, spare)
};

struct WinogradArgs {
  ImageConvolution convolution;
  WinogradTiling y, x;       // only x has groups
  const float* transformed;  // what winograd_weights makes of the panels, or null
  WinogradScratch scratch;
  NNC_FIELDS(convolution, y, x, transformed, scratch)
};

// Stores a tile whose lines are whole, in whole vectors, and that has no residual.
struct ClampingStore {
  const float* bias;
  float low, high;
  Vec total{};  // is not finite, once it has met such a sum
  Vec own_bias{};

  NNC_INLINE void move_to(Index /*row*/, Index lane) {
    if (bias) own_bias = load(bias + lane);
  }
  NNC_INLINE void put(Index /*output*/, float* to, Vec v) {
    total += v;
    store(to, at_most(at_least(v + own_bias, low), high));
  }
  bool saw_only_finite() const { return sum_lanes(total * 0) == 0; }
};

// Stores the outputs of any tile that lie in the image, with all of the epilogue that is quick.
struct FinishingStore {
  const float* bias;
  const float* residual;
  Index residual_row, residual_step;
  Index outputs, width;
  QuickActivation quick;
  IntVec not_finite{};  // the bits of a NaN, once it has met such a sum
  Vec own_bias{};
  Index own_residual = 0, lanes = 0;

  NNC_INLINE void move_to(Index row, Index lane) {
    lanes = lesser(width - lane, kLanes);
    if (bias) own_bias = load_lanes(bias + lane, lanes);
    own_residual = row * residual_row + lane;
  }

  NNC_INLINE void put(Index output, float* to, Vec v) {
    if (output >= outputs) return;
    not_finite |= bit_cast<IntVec>(v - v);  // NOLINT(misc-redundant-expression)
    v += own_bias;
    if (residual) v += load_lanes(residual + own_residual + output * residual_step, lanes);
    Vec result[] = {v};
    quick.apply(result);
    store_lanes(to, result[0], lanes);
  }

  bool saw_only_finite() const { return sum_lanes(bit_cast<Vec>(not_finite)) == 0; }
};

class WinogradBlock {
 public:
  WinogradBlock(const WinogradArgs& args, Index first, Index count)
      : args_(args.convolution),
        y_{args_.y, args.y},
        x_{args_.x, args.x},
        transformed_(args.transformed),
        scratch_(args.scratch),
        first_(first),
        count_(count),
        points_(args.y.points * args.x.points),
        input_plane_(whole_panels((count + x_.halo()) * args_.channels) + kWinogradGap) {}

  void run() {
    transform_inputs();
    for (column_ = 0; column_ < args_.columns; column_ += kWinogradWidth) {
      width_ = lesser(args_.columns - column_, kWinogradWidth);
      multiply();
      TileCursor at(y_, x_, first_);
      for (Index tile = 0; tile < count_; ++tile, at.advance()) finish(tile, at);
    }
  }

 private:
  Index product_plane() const { return count_ * whole_panels(width_) + kWinogradGap; }

  void transform_inputs() const {
    const WinogradTiling &y = y_.tiling, &x = x_.tiling;
    const Index channels = args_.channels, tiles = count_ + x_.halo();
    TileCursor at(y_, x_, first_);
    for (Index tile = 0; tile < tiles; ++tile, at.advance()) {
      Index offset = at.image * args_.images.a;
      const TileSpan rows = at.y.inputs(offset);
      TileSpan line = at.x.inputs(offset);
      if (rows.end <= rows.first || line.end <= line.first) offset = line.first = line.end = 0;
      for (Index i = 0; i < channels; i += kWinogradWidth) {
        const Index width = lesser(channels - i, kWinogradWidth);
        float* to = scratch_.inputs + tile * channels + i;
        transform_tile<InputTransform>(y, x, {args_.a + offset + i, rows, line, width},
                                       {to, y.points, x.points * input_plane_, input_plane_},
                                       scratch_.spare);
      }
    }
  }

  Index weights_of_point(Index channels) const {
    return x_.tiling.groups() * channels * kPanelWidth + kWinogradGap;
  }

  void multiply() const {
    const Index channels = args_.channels;
    if (transformed_) {
      const Index panel = points_ * weights_of_point(channels);
      return multiply_piece(0, channels, 0, width_, transformed_ + column_ / kPanelWidth * panel);
    }
    // As many columns as one register tile takes, so that their weights stay in the cache.
    constexpr Index kPiece = whole_panels(tile_vectors(kTileRows, kTileColumns / kLanes) * kLanes);
    for (Index first = 0; first < channels; first += kWinogradDepth) {
      const Index count = lesser(channels - first, kWinogradDepth);
      for (Index column = 0; column < width_; column += kPiece) {
        const Index width = lesser(width_ - column, kPiece);
        winograd_weights({args_.weights_at(column_ + column) + first * kPanelWidth,
                          scratch_.weights, scratch_.spare, whole_panels(width) / kPanelWidth,
                          channels, count, y_.tiling, x_.tiling});
        multiply_piece(first, count, column, width, scratch_.weights);
      }
    }
  }

  // Adds to the products of the channels before `first`, in some of the columns in hand.
  void multiply_piece(Index first, Index count, Index column, Index width,
                      const float* weights) const {
    const Index groups = x_.tiling.groups(), next_group = x_.dilation * args_.channels;
    const Index plane = product_plane(), row = whole_panels(width_);
    GemmArgs<float> product{};
    product.a = scratch_.inputs + first;
    product.weights = weights;
    product.out = scratch_.products + column;
    product.residual = first > 0 ? product.out : nullptr;
    product.groups = {points_, input_plane_, weights_of_point(count), 0, plane, plane};
    product.rows = {1, {count_}, {args_.channels}, {row}, {row}};
    product.depth = {2, {groups, count}, {next_group, 1}, {}, {}};
    if (next_group == count) product.depth = {1, {groups * count}, {1}, {}, {}};
    product.columns = (width + kLanes - 1) & -kLanes;
    product.weight_step = kPanelWidth;
    product.panel_step = points_ * weights_of_point(count);
    packed_gemm(product);
  }

  FinishingStore store_for(const TileCursor& at) const {
    return {args_.bias ? args_.bias + column_ : nullptr,
            args_.residual_at(at.image, at.y.origin, at.x.origin, column_),
            y_.residual * y_.dilation,
            x_.residual * x_.dilation,
            at.x.outputs(),
            width_,
            quick_};
  }

  void finish(Index tile, const TileCursor& at) const {
    const WinogradTiling &y = y_.tiling, &x = x_.tiling;
    const Index rows = at.y.outputs(), plane = product_plane();
    if (rows == 0 || at.x.outputs() == 0) return;
    FinishingStore store = store_for(at);
    const TileSource source{scratch_.products + tile * whole_panels(width_),
                            {0, y.points, x.points * plane},
                            {0, x.points, plane},
                            (width_ + kLanes - 1) & -kLanes};
    const TileTarget target{args_.out_at(at.image, at.y.origin, at.x.origin) + column_, rows,
                            y_.out * y_.dilation, x_.out * x_.dilation};
    if (!store.residual && store.outputs == x.outputs && width_ % kLanes == 0) {
      ClampingStore clamping{store.bias, clamp_.low, clamp_.high};
      transform_tile<OutputTransform>(y, x, source, target, scratch_.spare, clamping);
      if (clamping.saw_only_finite()) return activate_tile(target, x.outputs, clamp_.is_all);
    } else {
      transform_tile<OutputTransform>(y, x, source, target, scratch_.spare, store);
      if (store.saw_only_finite()) return activate_tile(target, store.outputs, quick_.is_all());
    }
    sum_directly(at, target, store);
    activate_tile(target, store.outputs, quick_.is_all());
  }

  void activate_tile(const TileTarget& target, Index outputs, bool is_done) const {
    for (Index row = 0; row < target.rows && !is_done; ++row) {
      activate_pixels(args_.activation, target.to + row * target.row_step, outputs, target.step,
                      width_);
    }
  }

  NNC_NOINLINE void sum_directly(const TileCursor& at, const TileTarget& target,
                                 FinishingStore& store) const {
    for (Index row = 0; row < target.rows; ++row) {
      for (Index i = 0; i < store.outputs; ++i) {
        const Index y = at.y.origin + row * y_.dilation;
        const Index x = at.x.origin + i * x_.dilation;
        for (Index lane = 0; lane < width_; lane += kLanes) {
          store.move_to(row, lane);
          store.put(i, target.to + row * target.row_step + i * target.step + lane,
                    window_sum(at.image, y, x, args_.weights_at(column_ + lane)));
        }
      }
    }
  }

  Vec window_sum(Index image, Index y, Index x, const float* weights) const {
    Vec sum{};
    for (Index i = 0; i < y_.taps; ++i) {
      const Index row = y - y_.padding + i * y_.dilation;
      for (Index j = 0; j < x_.taps; ++j, weights += args_.channels * kPanelWidth) {
        const Index place = x - x_.padding + j * x_.dilation;
        if (row < 0 || row >= y_.inputs || place < 0 || place >= x_.inputs) continue;
        const float* a = args_.a + image * args_.images.a + row * y_.a + place * x_.a;
        for (Index c = 0; c < args_.channels; ++c) {
          sum = fma(load(weights + c * kPanelWidth), a[c], sum);
        }
      }
    }
    return sum;
  }

  const ImageConvolution& args_;
  const TiledAxis y_, x_;
  const float* const transformed_;
  const WinogradScratch& scratch_;
  const Index first_, count_;  // of the tiles
  const Index points_, input_plane_;
  const QuickActivation quick_{args_.activation};
  const Clamp clamp_{args_.activation};
  Index column_ = 0, width_ = 0;  // the columns in hand
};

inline void winograd_convolution(const WinogradArgs& args) {
  const TiledAxis y{args.convolution.y, args.y}, x{args.convolution.x, args.x};
  const Index images = args.convolution.images.count;
  if (images <= 0 || y.outputs <= 0 || x.outputs <= 0) return;
  const Index tiles = images * y.tiles() * x.tiles() - x.halo();
  // Blocks of about one size, in whole register tiles.
  const Index blocks = (tiles + args.scratch.block - 1) / args.scratch.block;
  const Index even = (tiles + blocks * kTileRows - 1) / (blocks * kTileRows) * kTileRows;
  const Index block = lesser(even, args.scratch.block);
  for (Index first = 0; first < tiles; first += block) {
    WinogradBlock(args, first, lesser(block, tiles - first)).run();
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WINOGRAD_H_
