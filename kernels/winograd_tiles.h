// The tiles of a Winograd convolution: where each lies, and its transforms along both axes.
#ifndef NNC_KERNELS_WINOGRAD_TILES_H_
#define NNC_KERNELS_WINOGRAD_TILES_H_

#include "kernels/image_convolution.h"
#include "kernels/winograd_layout.h"
#include "kernels/winograd_lines.h"

namespace nnc::kernels {
namespace {

struct TiledAxis : ImageAxis {
  WinogradTiling tiling;

  // Dilated tiles interleave. Those of the halo have only inputs, for the groups of earlier ones.
  Index halo() const { return (tiling.groups() - 1) * dilation; }
  Index tiles() const {
    const Index period = tiling.outputs * dilation;
    return (outputs + period - 1) / period * dilation + halo();
  }
};

// The part of a tile's line that lies inside a tensor.
struct TileSpan {
  Index first, end;
  Index step;  // from one element to the next
};

// A tile along one axis.
class TilePlace {
 public:
  explicit TilePlace(const TiledAxis& axis) : axis_(axis), tiles_(axis.tiles()) {}

  // Both go round, and give the number of turns.
  Index seek(Index tile) {
    tile_ = tile % tiles_;
    phase_ = tile_ % axis_.dilation;
    origin = (tile_ - phase_) * axis_.tiling.outputs + phase_;
    return tile / tiles_;
  }
  NNC_INLINE bool advance() {
    ++origin;
    if (++phase_ == axis_.dilation) {
      origin += (axis_.tiling.outputs - 1) * axis_.dilation;
      phase_ = 0;
    }
    if (++tile_ < tiles_) return false;
    tile_ = origin = 0;
    return true;
  }

  // Adds the place of the first input to `offset`.
  NNC_INLINE TileSpan inputs(Index& offset) const {
    const Index start = origin - axis_.padding, points = axis_.tiling.points;
    const Index first = axis_.count_before(0, start, points);
    offset += (start + first * axis_.dilation) * axis_.a;
    return {first, axis_.count_before(axis_.inputs, start, points), axis_.a * axis_.dilation};
  }
  NNC_INLINE Index outputs() const {
    return axis_.count_before(axis_.outputs, origin, axis_.tiling.outputs);
  }

  Index origin = 0;  // its first output

 private:
  const TiledAxis& axis_;
  Index tiles_, tile_ = 0, phase_ = 0;
};

// Walks the tiles of all images.
struct TileCursor {
  TileCursor(const TiledAxis& y_axis, const TiledAxis& x_axis, Index tile)
      : y(y_axis), x(x_axis), image(y.seek(x.seek(tile))) {}

  NNC_INLINE void advance() {
    if (x.advance() && y.advance()) ++image;
  }

  TilePlace y, x;
  Index image;
};

// A tile's elements before a transform, each of up to kWinogradWidth floats.
struct TileSource {
  const float* from;  // the first that is not zero
  TileSpan y, x;
  Index width;
};

// Where they go.
struct TileTarget {
  float* to;
  Index rows, row_step, step;
};

// Transforms along y into `spare`, which has room for any tile, and from there along x.
template <class Transform, class Store = PlainStore>
NNC_INLINE void transform_tile(const WinogradTiling& y, const WinogradTiling& x, TileSource source,
                               const TileTarget& target, float* spare, Store&& store_one = {}) {
  if (y.points > 1) {
    const Index count = source.x.end - source.x.first;
    Lines columns{count,
                  source.width,
                  source.from,
                  source.y.step,
                  source.x.step,
                  source.y.first,
                  source.y.end,
                  spare,
                  0,
                  whole_panels(source.width),
                  y.outputs};
    if (source.x.step == source.width) {  // then they are as one, which fills the vectors
      columns.count = 1;
      columns.width *= count;
      columns.to_line = source.width;
    }
    columns.to_step = whole_panels(count * columns.to_line);
    transform_lines<Transform>(y.points, columns, PlainStore{});
    source.from = spare;
    source.y.step = columns.to_step;
    source.x.step = columns.to_line;
  }
  transform_lines<Transform>(
      x.points,
      {target.rows, source.width, source.from, source.x.step, source.y.step, source.x.first,
       source.x.end, target.to, target.step, target.row_step, x.outputs},
      store_one);
}

// Panels of [y taps, x taps, depth] become panels of [y points, x points][groups, channels], with a
// gap after each point. Only the first `channels` of the depth are taken.
struct WinogradWeightsArgs {
  const float* panels;
  float* out;
  float* spare;
  Index count, depth, channels;
  WinogradTiling y, x;
  NNC_FIELDS(panels, out, spare, count, depth, channels, y, x)
};

template <class Transform>
void transform_weights(const WinogradWeightsArgs& args) {
  const WinogradTiling &y = args.y, &x = args.x;
  const Index groups = x.groups(), tap = args.depth * kPanelWidth;
  const Index taken = args.channels * kPanelWidth, point = groups * taken + kWinogradGap;
  for (Index panel = 0; panel < args.count; ++panel) {
    for (Index group = 0; group < groups; ++group) {
      const Index first_tap = group * x.outputs;
      const Index taps = group + 1 < groups ? x.outputs : x.taps - first_tap;
      const float* from = args.panels + (panel * y.taps * x.taps + first_tap) * tap;
      float* to = args.out + panel * y.points * x.points * point + group * taken;
      for (Index i = 0; i < taken; i += kWinogradWidth) {
        const Index width = lesser(taken - i, kWinogradWidth);
        transform_tile<Transform>(y, x,
                                  {from + i, {0, y.taps, x.taps * tap}, {0, taps, tap}, width},
                                  {to + i, y.points, x.points * point, point}, args.spare);
      }
    }
  }
}

constexpr int kUsualTaps = 3;

// A vector of each of 3x3 taps, along both axes while they are in registers.
template <int kPoints>
NNC_INLINE void transform_square(const float* from, Index tap, float* to, Index point) {
  using Transform = WeightTransform<kUsualTaps>;
  constexpr Index kOutputs = kPoints - kUsualTaps + 1;
  Vec rows[kPoints][kUsualTaps];
  NNC_UNROLL
  for (int x = 0; x < kUsualTaps; ++x) {
    const Vec taps[kPoints] = {load(from + x * tap), load(from + (x + kUsualTaps) * tap),
                               load(from + (x + 2 * kUsualTaps) * tap)};
    Transform::apply(
        taps, kOutputs, [&](int y, Vec v) __attribute__((always_inline)) { rows[y][x] = v; });
  }
  NNC_UNROLL
  for (int y = 0; y < kPoints; ++y) {
    const Vec taps[kPoints] = {rows[y][0], rows[y][1], rows[y][2]};
    Transform::apply(
        taps, kOutputs, [&](int /*x*/, Vec v) __attribute__((always_inline)) {
          store(to, v);
          to += point;
          keep_stepping(to);
        });
  }
}

template <int kPoints>
void transform_squares(const WinogradWeightsArgs& args) {
  constexpr int kTaps = kUsualTaps * kUsualTaps;
  constexpr Index kAhead = 8 * kPanelWidth;
  const Index tap = args.depth * kPanelWidth;
  const Index taken = args.channels * kPanelWidth, point = taken + kWinogradGap;
  for (Index panel = 0; panel < args.count; ++panel) {
    const float* from = args.panels + panel * kTaps * tap;
    float* to = args.out + panel * kPoints * kPoints * point;
    for (Index i = 0; i < taken; i += kLanes) {
      // Each tap's weights are a short stream of their own, which a processor is slow to follow.
      NNC_UNROLL
      for (int t = 0; t < kTaps; ++t) __builtin_prefetch(from + t * tap + i + kAhead);
      transform_square<kPoints>(from + i, tap, to + i, point);
    }
  }
}

inline void winograd_weights(const WinogradWeightsArgs& args) {
  const WinogradTiling &y = args.y, &x = args.x;
  if (y.taps == kUsualTaps && x.taps == kUsualTaps && y.points == x.points && x.groups() == 1) {
    if (x.points == 4) return transform_squares<4>(args);
    return x.points == 6 ? transform_squares<6>(args) : transform_squares<8>(args);
  }
  if (y.taps <= kUsualTaps && x.taps <= kUsualTaps) {
    return transform_weights<WeightTransform<kUsualTaps>>(args);
  }
  transform_weights<WeightTransform<kMostWinogradPoints - 1>>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WINOGRAD_TILES_H_
