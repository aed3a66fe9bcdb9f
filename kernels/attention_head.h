// What both ways of computing attention share: its operands, and how a product becomes a score.
// `Attention` in core/ir/ops.h says what they mean.
#ifndef NNC_KERNELS_ATTENTION_HEAD_H_
#define NNC_KERNELS_ATTENTION_HEAD_H_

#include "kernels/attention_layout.h"
#include "kernels/integer_lanes.h"
#include "kernels/panel.h"
#include "kernels/vector_math.h"
#include "kernels/weights.h"

namespace nnc::kernels {
namespace {

// One matrix for each head.
template <class T>
struct HeadMatrices {
  T* data;
  Index strides[kMaxRank];
  Index row, column;
  NNC_FIELDS(data, strides, row, column)
};

// Keys or values, whose rows or columns are adjacent.
struct StoredMatrices {
  HeadMatrices<const void> all;
  float* widened;  // null for float32. For float16, room for attention_keys() of them
  NNC_FIELDS(all, widened)
};

// Of the softmax, to a narrower float. That takes two passes over the keys, since only the first
// finds what the weights are divided by.
struct WeightRounding {
  float magnifier;  // two to the number of bits that go, or 0 for no rounding
  float least;      // the narrow type's least normal number
  NNC_FIELDS(magnifier, least)

  bool is_needed() const { return magnifier != 0; }
  NNC_INLINE Vec operator()(Vec weights) const {
    const Vec power = bit_cast<Vec>(bit_cast<IntVec>(weights) & bit_cast<IntVec>(splat(kInfinity)));
    const Vec large = at_least(power, splat(least)) * magnifier;
    return (weights + large) - large;
  }
};

struct AttentionArgs {
  Index rank;
  // The loops over heads. Along the last one, they share their keys, values and bounds.
  Index extents[kMaxRank];
  Index queries, keys, depth, value_depth;
  HeadMatrices<float> out;  // its columns are adjacent, and so are the query's
  HeadMatrices<const float> query;
  StoredMatrices key, value;
  HeadMatrices<const float> bias;               // may be null
  HeadMatrices<const std::uint8_t> mask;        // may be null
  HeadMatrices<const std::int64_t> begin, end;  // may be null
  float scale, softcap, hidden;
  WeightRounding rounding;
  Index keeps_product, keeps_bias, zeroes_empty_rows, zeroes_nan_rows, crops;
  Index first_share, shares, all_shares;  // this call's part of the work
  float* scratch;                         // see attention_layout.h; without it, queries go singly
  NNC_FIELDS(rank, extents, queries, keys, depth, value_depth, out, query, key, value, bias, mask,
             begin, end, scale, softcap, hidden, rounding, keeps_product, keeps_bias,
             zeroes_empty_rows, zeroes_nan_rows, crops, first_share, shares, all_shares, scratch)
};

namespace attending {

// A running maximum starts here and not at -inf, so that -inf less it is no NaN.
constexpr float kLowest = -__FLT_MAX__;
constexpr Index kRunKeys = attention_keys(kProfile);

NNC_INLINE Index lesser(Index a, Index b) { return a < b ? a : b; }
NNC_INLINE Index greater(Index a, Index b) { return a < b ? b : a; }

struct Span {
  Index begin, end;

  Span hull(const Span& other) const {
    return {lesser(begin, other.begin), greater(end, other.end)};
  }
  Span overlap(const Span& other) const {
    return {greater(begin, other.begin), lesser(end, other.end)};
  }
};

template <class T>
struct Matrix {
  T* data;
  Index row, column;

  T* at(Index r, Index c) const { return data + r * row + c * column; }
  Matrix from(Index r, Index c) const { return {at(r, c), row, column}; }
  Matrix transposed() const { return {data, column, row}; }
};

// e^(score - largest). It is zero where that would be subnormal, and so slow.
NNC_INLINE Vec weight_of(Vec score, Vec largest) {
  return exp2_of_negative(at_least((score - largest) * kLog2E, splat(-kFloatBias)));
}

// One head's keys or values.
struct Stored {
  const StoredMatrices* source;
  Index start;

  // Some of them as floats. Those that are widened last until the next call.
  Matrix<const float> floats(Index first, Index count, Index depth) const {
    const HeadMatrices<const void>& all = source->all;
    const Index offset = start + first * all.row;
    if (!source->widened)
      return {static_cast<const float*>(all.data) + offset, all.row, all.column};
    const F16* halves = static_cast<const F16*>(all.data) + offset;
    if (all.column == 1) return {widen(halves, all.row, count, depth), depth, 1};
    return {widen(halves, all.column, depth, count), 1, count};
  }

  // Whether other heads' lie between them, so that the processor does not fetch ahead by itself.
  bool is_spread(Index depth) const {
    return kProfile.scarce == Scarce::time && source->all.column == 1 && source->all.row > depth;
  }

  NNC_INLINE void prefetch(Index number, Index depth) const {
    constexpr Index kLineBytes = 64;
    constexpr int kToSecondLevel = 2;
    const Index bytes = source->widened ? sizeof(F16) : sizeof(float);
    const char* row = static_cast<const char*>(source->all.data);
    row += (start + number * source->all.row) * bytes;
    for (Index i = 0; i < depth * bytes; i += kLineBytes)
      __builtin_prefetch(row + i, 0, kToSecondLevel);
  }

 private:
  NNC_NOINLINE const float* widen(const F16* from, Index stride, Index lines, Index length) const {
    float* to = source->widened;
    for (Index line = 0; line < lines; ++line, from += stride, to += length) {
      Index i = 0;
      for (; i + kLanes <= length; i += kLanes) store(to + i, load_weights(from + i));
      if (i == length) continue;
      F16 rest[kLanes] = {};
      for (Index j = i; j < length; ++j) rest[j - i] = from[j];
      store_partial(to + i, load_weights(rest), length - i);
    }
    return source->widened;
  }
};

// Keys that are taken in together, and their values.
struct Run {
  Index first, count;
  Matrix<const float> key, value;
};

struct Head {
  Head() = default;
  NNC_NOINLINE Head(const AttentionArgs& args, Index number) {
    Index position[kMaxRank];
    for (Index loop = args.rank - 1; loop >= 0; --loop) {
      position[loop] = number % args.extents[loop];
      number /= args.extents[loop];
    }
    const auto start = [&](const Index* strides) {
      Index offset = 0;
      for (Index loop = 0; loop < args.rank; ++loop) offset += position[loop] * strides[loop];
      return offset;
    };
    const auto point = [&](auto& matrix, const auto& all) {
      matrix = {all.data ? all.data + start(all.strides) : nullptr, all.row, all.column};
    };
    key = {&args.key, start(args.key.all.strides)};
    value = {&args.value, start(args.value.all.strides)};
    point(out, args.out);
    point(query, args.query);
    point(bias, args.bias);
    point(mask, args.mask);
    point(begin, args.begin);
    point(end, args.end);
  }

  // Up to `most` keys from `first` on, of those before `last`.
  Run run(const AttentionArgs& args, Index first, Index last, Index most = kRunKeys) const {
    const Index count = lesser(most, last - first);
    return {first, count, key.floats(first, count, args.depth),
            value.floats(first, count, args.value_depth)};
  }

  // The keys within a query's bounds. The end may come before the beginning.
  Span bounds(Index row, Index keys) const {
    const auto within = [&](std::int64_t bound) -> Index {
      return bound < 0 ? 0 : static_cast<Index>(bound < keys ? bound : keys);
    };
    return {begin.data ? within(*begin.at(row, 0)) : 0, end.data ? within(*end.at(row, 0)) : keys};
  }

  // The keys that take part at all.
  Span present_keys(const AttentionArgs& args) const {
    if (!args.crops) return {0, args.keys};
    Span all{args.keys, 0};
    for (Index row = 0; row < args.queries; ++row) all = all.hull(bounds(row, args.keys));
    return all;
  }

  NNC_INLINE void prefetch(const AttentionArgs& args, Index number) const {
    if (number >= args.keys) return;
    if (key.is_spread(args.depth)) key.prefetch(number, args.depth);
    if (value.is_spread(args.value_depth)) value.prefetch(number, args.value_depth);
  }

  Matrix<float> out;
  Stored key, value;
  Matrix<const float> query, bias;
  Matrix<const std::uint8_t> mask;
  Matrix<const std::int64_t> begin, end;
};

// Up to kLanes elements as floats. The other lanes hold numbers that mean nothing.
template <class T>
NNC_INLINE Vec load_strided(const T* from, Index stride, Index count) {
  if (stride == 0) return splat(*from);
  if (stride == 1) {
    if constexpr (sizeof(T) == 1) return __builtin_convertvector(load_integers(from, count), Vec);
    if constexpr (sizeof(T) != 1) return load_up_to(from, count);
  }
  float lanes[kLanes] = {};
  for (Index i = 0; i < lesser(count, kLanes); ++i) lanes[i] = from[i * stride];
  return load(lanes);
}

// A copy of what turns a scaled product into a score, which stores cannot be feared to change.
struct Scoring {
  explicit Scoring(const AttentionArgs& args)
      : softcap(args.softcap),
        hidden(args.hidden),
        keeps_product(args.keeps_product != 0),
        keeps_bias(args.keeps_bias != 0) {}

  NNC_INLINE Vec operator()(Vec product, Vec bias, IntVec is_visible) const {
    if (softcap != 0) product = tanh(product / softcap) * softcap;
    Vec otherwise = splat(hidden);
    if (keeps_bias) otherwise += bias;
    if (keeps_product) otherwise += product;
    return is_visible ? product + bias : otherwise;
  }

  float softcap, hidden;
  bool keeps_product, keeps_bias;
};

}  // namespace attending
}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ATTENTION_HEAD_H_
