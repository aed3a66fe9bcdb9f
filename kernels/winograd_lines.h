// Winograd's three transforms along one axis, on vectors of channels.
//
// Read as polynomials, a tile's inputs and a kernel's taps are multiplied at a few points: 0, pairs
// of opposite numbers, and infinity, in that order. So n products give m outputs of n - m + 1 taps.
#ifndef NNC_KERNELS_WINOGRAD_LINES_H_
#define NNC_KERNELS_WINOGRAD_LINES_H_

#include "kernels/image_convolution.h"

namespace nnc::kernels {
namespace {

// What the transforms over kPoints multiply by. Pairs near 1 magnify rounding least, and these have
// so few digits that all but the scales are exact.
template <int kPoints>
struct PointFactors {
  static constexpr int kPairs = kPoints / 2 - 1;

  float powers[kPairs][kPoints] = {};  // of each pair's positive point
  // The coefficients, in x * x, of the polynomial that is 0 at all other pairs. The last row is
  // that for the point 0.
  float vanishing[kPairs + 1][kPairs + 1] = {};
  float scales[kPairs + 1] = {};

  static constexpr double point(int pair) {
    constexpr double kPositive[3][3] = {{1}, {0.625, 1.5}, {0.5, 1, 2}};
    return pair < kPairs ? kPositive[kPairs - 1][pair] : 0;
  }

  constexpr PointFactors() {
    for (int own = 0; own <= kPairs; ++own) {
      const double square = point(own) * point(own);
      double value = own < kPairs ? 2 * square : 1;
      vanishing[own][0] = 1;
      for (int other = 0; other < kPairs; ++other) {
        if (other == own) continue;
        const double root = point(other) * point(other);
        value *= square - root;
        for (int i = kPairs; i >= 0; --i) {
          vanishing[own][i] *= static_cast<float>(-root);
          if (i > 0) vanishing[own][i] += vanishing[own][i - 1];
        }
      }
      scales[own] = static_cast<float>(1 / value);
    }
    for (int pair = 0; pair < kPairs; ++pair) {
      double power = 1;
      for (int i = 0; i < kPoints; ++i, power *= point(pair)) {
        powers[pair][i] = static_cast<float>(power);
      }
    }
  }
};

template <int kPoints>
constexpr PointFactors<kPoints> kFactors{};

// Parallel lines of elements, each of which is `width` adjacent floats.
struct Lines {
  Index count, width;
  const float* from;  // at element `first`
  Index from_step, from_line;
  Index first, end;  // the elements outside these are zero
  float* to;
  Index to_step, to_line;
  Index outputs;  // of a tile
};

// Stores the results of a transform as they are, in whole vectors.
struct PlainStore {
  NNC_INLINE void move_to(Index /*line*/, Index /*lane*/) {}
  NNC_INLINE void put(Index /*element*/, float* to, Vec v) const { store(to, v); }
};

// A transform reads up to `elements(points)` of a line, and gives each result to `put`.
struct InputTransform {
  static constexpr int elements(int points) { return points; }

  template <int kPoints, class Put>
  static NNC_INLINE void apply(const Vec (&x)[kPoints], Index, const Put& put) {
    constexpr auto& kOwn = kFactors<kPoints>;
    constexpr int kPairs = kOwn.kPairs;
    const auto sum = [&](int row, int degree, int first) __attribute__((always_inline)) {
      Vec total = x[first + 2 * degree];
      NNC_UNROLL
      for (int i = 0; i < degree; ++i) total = fma(x[first + 2 * i], kOwn.vanishing[row][i], total);
      return total;
    };
    put(0, sum(kPairs, kPairs, 0));
    NNC_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vec odd = sum(pair, kPairs - 1, 1), even = sum(pair, kPairs - 1, 2);
      put(1 + 2 * pair, fma(odd, kOwn.powers[pair][1], even));
      put(2 + 2 * pair, fma(odd, -kOwn.powers[pair][1], even));
    }
    put(kPoints - 1, sum(kPairs, kPairs, 1));
  }
};

template <int kMostTaps>
struct WeightTransform {
  static constexpr int elements(int points) { return points <= kMostTaps ? points - 1 : kMostTaps; }

  template <int kPoints, class Put>
  static NNC_INLINE void apply(const Vec (&taps)[kPoints], Index outputs, const Put& put) {
    constexpr auto& kOwn = kFactors<kPoints>;
    constexpr int kTaps = elements(kPoints);
    put(0, taps[0] * kOwn.scales[kOwn.kPairs]);
    NNC_UNROLL
    for (int pair = 0; pair < kOwn.kPairs; ++pair) {
      Vec sums[2] = {taps[0], taps[1] * kOwn.powers[pair][1]};
      NNC_UNROLL
      for (int i = 2; i < kTaps; ++i) {
        sums[i % 2] = fma(taps[i], kOwn.powers[pair][i], sums[i % 2]);
      }
      put(1 + 2 * pair, (sums[0] + sums[1]) * kOwn.scales[pair]);
      put(2 + 2 * pair, (sums[0] - sums[1]) * kOwn.scales[pair]);
    }
    NNC_UNROLL
    for (int i = 1; i < kPoints - 1; ++i) {
      if (i == kPoints - outputs) put(kPoints - 1, taps[i]);
    }
  }
};

struct OutputTransform {
  static constexpr int elements(int points) { return points; }

  template <int kPoints, class Put>
  static NNC_INLINE void apply(const Vec (&products)[kPoints], Index outputs, const Put& put) {
    constexpr auto& kOwn = kFactors<kPoints>;
    Vec pairs[2][kOwn.kPairs];  // their sums, and their differences
    Vec first = products[0];
    NNC_UNROLL
    for (int pair = 0; pair < kOwn.kPairs; ++pair) {
      pairs[0][pair] = products[1 + 2 * pair] + products[2 + 2 * pair];
      pairs[1][pair] = products[1 + 2 * pair] - products[2 + 2 * pair];
      first += pairs[0][pair];
    }
    put(0, first);
    NNC_UNROLL
    for (int i = 1; i < kPoints - 1; ++i) {
      Vec total = pairs[i % 2][0] * kOwn.powers[0][i];
      NNC_UNROLL
      for (int pair = 1; pair < kOwn.kPairs; ++pair) {
        total = fma(pairs[i % 2][pair], kOwn.powers[pair][i], total);
      }
      if (i == outputs - 1) return put(i, total + products[kPoints - 1]);
      put(i, total);
    }
  }
};

// Lines are short, so they share one loop: a compiler would spend longer preparing an inner one.
// They are whole if they have all their elements, in whole vectors.
template <class Transform, int kPoints, bool kIsWhole, class Store>
NNC_NOINLINE void transform_lines_of(const Lines& given, Store& given_store) {
  const Lines lines = given;
  Store store_one = given_store;
  constexpr int kElements = Transform::elements(kPoints);
  const float* from = lines.from;
  float* to = lines.to;
  for (Index line = 0, lane = 0; line < lines.count;) {
    Vec elements[kPoints] = {};
    const float* next = from + lane;
    NNC_UNROLL
    for (int i = 0; i < kElements; ++i) {
      if (!kIsWhole && (i < lines.first || i >= lines.end)) continue;
      elements[i] = kIsWhole ? load(next) : load_lanes(next, lesser(lines.width - lane, kLanes));
      next += lines.from_step;
    }
    store_one.move_to(line, lane);
    Transform::apply(
        elements, lines.outputs, [&](int i, Vec v) __attribute__((always_inline)) {
          store_one.put(i, to + lane + i * lines.to_step, v);
        });
    lane += kLanes;
    if (lane < lines.width) continue;
    lane = 0;
    ++line;
    from += lines.from_line;
    to += lines.to_line;
  }
  given_store = store_one;
}

template <class Transform, int kPoints, class Store>
NNC_INLINE void transform_lines_over(const Lines& lines, Store& store_one) {
  if (lines.first == 0 && lines.end == Transform::elements(kPoints) && lines.width % kLanes == 0) {
    return transform_lines_of<Transform, kPoints, true>(lines, store_one);
  }
  transform_lines_of<Transform, kPoints, false>(lines, store_one);
}

// Over 4, 6 or 8 points.
template <class Transform, class Store>
NNC_INLINE void transform_lines(Index points, const Lines& lines, Store&& store_one) {
  if (points == 4) return transform_lines_over<Transform, 4>(lines, store_one);
  if (points == 6) return transform_lines_over<Transform, 6>(lines, store_one);
  transform_lines_over<Transform, 8>(lines, store_one);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WINOGRAD_LINES_H_
