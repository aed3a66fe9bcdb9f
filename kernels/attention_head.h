// What both ways of computing attention share: its operands, and how a product becomes a score.
// `Attention` in core/ir/ops.h says what they mean.
#ifndef NNC_KERNELS_ATTENTION_HEAD_H_
#define NNC_KERNELS_ATTENTION_HEAD_H_

#include "kernels/integer_lanes.h"
#include "kernels/panel.h"
#include "kernels/vector_math.h"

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

struct AttentionArgs {
  Index rank;
  // The loops over heads. Along the last one, they share their keys, values and bounds.
  Index extents[kMaxRank];
  Index queries, keys, depth, value_depth;
  HeadMatrices<float> out;  // its columns are adjacent, and so are the query's
  HeadMatrices<const float> query;
  HeadMatrices<const float> key, value;         // their rows or their columns are adjacent
  HeadMatrices<const float> bias;               // may be null
  HeadMatrices<const std::uint8_t> mask;        // may be null
  HeadMatrices<const std::int64_t> begin, end;  // may be null
  float scale, softcap, hidden;
  Index keeps_product, keeps_bias, zeroes_empty_rows, zeroes_nan_rows, crops;
  Index first_share, shares, all_shares;  // this call's part of the work
  float* scratch;                         // see attention_layout.h; without it, queries go singly
  NNC_FIELDS(rank, extents, queries, keys, depth, value_depth, out, query, key, value, bias, mask,
             begin, end, scale, softcap, hidden, keeps_product, keeps_bias, zeroes_empty_rows,
             zeroes_nan_rows, crops, first_share, shares, all_shares, scratch)
};

namespace attending {

// A running maximum starts here and not at -inf, so that -inf less it is no NaN.
constexpr float kLowest = -__FLT_MAX__;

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

struct Head {
  Head() = default;
  NNC_NOINLINE Head(const AttentionArgs& args, Index number) {
    Index position[kMaxRank];
    for (Index loop = args.rank - 1; loop >= 0; --loop) {
      position[loop] = number % args.extents[loop];
      number /= args.extents[loop];
    }
    const auto point = [&](auto& matrix, const auto& all) {
      matrix = {all.data, all.row, all.column};
      for (Index loop = 0; all.data && loop < args.rank; ++loop) {
        matrix.data += position[loop] * all.strides[loop];
      }
    };
    point(out, args.out);
    point(query, args.query);
    point(key, args.key);
    point(value, args.value);
    point(bias, args.bias);
    point(mask, args.mask);
    point(begin, args.begin);
    point(end, args.end);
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

  // Asks for the keys and values that there are among these, if each is in one piece.
  NNC_INLINE void prefetch(const AttentionArgs& args, Index first, Index count) const {
    constexpr Index kLine = 16;
    constexpr int kToSecondLevel = 2;
    if constexpr (kProfile.scarce == Scarce::ram) return;
    if (key.column != 1 || value.column != 1) return;
    for (Index j = first; j < lesser(first + count, args.keys); ++j) {
      for (Index c = 0; c < args.depth; c += kLine) {
        __builtin_prefetch(key.data + j * key.row + c, 0, kToSecondLevel);
      }
      for (Index c = 0; c < args.value_depth; c += kLine) {
        __builtin_prefetch(value.data + j * value.row + c, 0, kToSecondLevel);
      }
    }
  }

  Matrix<float> out;
  Matrix<const float> query, key, value, bias;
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
