// Attention of a block of queries, with one query in each lane.
//
// So the softmax needs no sum across lanes, and both products take keys and values one float at a
// time, through any strides, where they lie. Only the queries and the results are transposed.
#ifndef NNC_KERNELS_ATTENTION_BLOCKS_H_
#define NNC_KERNELS_ATTENTION_BLOCKS_H_

#include "kernels/attention_rows.h"

namespace nnc::kernels {
namespace {
namespace attending {

constexpr int kBlockVectors = kRegisters >= 16 ? kAttentionVectors : 1;
constexpr Index kBlockQueries = kBlockVectors * kLanes;
// Both divide the usual depths.
constexpr int kProductRows = kRegisters >= 32 && kLanes > 1 ? 8 : 4;
static_assert(kPanelWidth % kProductRows == 0);

// A row of scratch: one number for each query of a block.
using Line = Vec[kBlockVectors];

// Another target's arena may be less aligned than this machine's vectors.
NNC_INLINE Line* first_line(float* scratch) {
  const auto past = reinterpret_cast<std::uintptr_t>(scratch) / sizeof(float) % kLanes;
  return reinterpret_cast<Line*>(scratch + (kLanes - past) % kLanes);
}

#if NNC_LANES == 1
// GCC keeps a vector of one lane in memory from one trip of a loop to the next.
using Accumulator = float;
NNC_INLINE float accumulated(Vec a, float b, float c) { return fma(a, b, splat(c))[0]; }
#else
using Accumulator = Vec;
NNC_INLINE Vec accumulated(Vec a, float b, Vec c) { return fma(a, b, c); }
#endif

// sums[r] = sums[r] * fading + a[r, step] * lines[step] over the steps. Without `fading`, the sums
// start from zero. Their number is rounded up to whole tiles. The earlier sum is added last, so
// that rounding errors grow with the number of runs and not of keys.
template <int kVectors>
NNC_NOINLINE void multiply_lines(const Matrix<const float>& a, Index rows, Index steps,
                                 const Line* lines, const Vec* fading, Line* sums) {
  for (Index first = 0; first < rows; first += kProductRows, sums += kProductRows) {
    const float* starts[kProductRows];
    Accumulator tile[kProductRows][kVectors];
    NNC_UNROLL
    for (int r = 0; r < kProductRows; ++r) {
      starts[r] = a.at(lesser(first + r, rows - 1), 0);
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) tile[r][v] = Accumulator{};
    }
    Index offset = 0;
    for (const Line* line = lines; line != lines + steps; ++line, offset += a.column) {
      Vec factors[kVectors];
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) factors[v] = (*line)[v];
      NNC_UNROLL
      for (int r = 0; r < kProductRows; ++r) {
        NNC_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          tile[r][v] = accumulated(factors[v], starts[r][offset], tile[r][v]);
        }
      }
    }
    NNC_UNROLL
    for (int r = 0; r < kProductRows; ++r) {
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = fading ? fma(sums[r][v], fading[v], Vec{tile[r][v]}) : Vec{tile[r][v]};
      }
    }
  }
}

// Up to kLanes rows and columns of a matrix, with a vector for each column.
template <class T>
NNC_NOINLINE void load_columns(const Matrix<const T>& m, Index rows, Index columns,
                               Vec (&square)[kLanes]) {
  if (m.column != 1 || m.row == 0) {
    for (Index c = 0; c < lesser(columns, kLanes); ++c) {
      square[c] = load_strided(m.at(0, c), m.row, rows);
    }
    return;
  }
  for (Index r = 0; r < kLanes; ++r) {
    square[r] = load_strided(m.at(lesser(r, rows - 1), 0), 1, columns);
  }
  transpose_lanes(square);
}

// Whether a mask or a bias is omitted, or has this value for all queries in so many columns.
template <class T>
bool holds_only(const Matrix<const T>& m, Index first, Index count, float value) {
  if (!m.data || m.row != 0) return !m.data;
  IntVec differs{};
  for (Index c = 0; c < count; c += kLanes) {
    const Vec x = load_strided(m.at(0, first + c), m.column, count - c);
    differs |= (x != value) & first_lanes(count - c);
  }
  return sum_lanes(differs ? splat(1) : Vec{}) == 0;
}

// The online softmax of up to kBlockQueries queries of one head.
class Block {
 public:
  Block(const AttentionArgs& args, const Head& head, Index first, Index count)
      : args_(args),
        head_(head),
        first_(first),
        count_(count),
        vectors_((count + kLanes - 1) / kLanes),
        scores_(first_line(args.scratch)),
        queries_(scores_ + kRunKeys),
        sums_(queries_ + whole_panels(args.depth)) {
    for (Index v = 0; v < vectors_; ++v) start_vector(v);
  }

  // The keys that some of its queries may see.
  const Span& reach() const { return reach_; }

  void meet(const Span& keys) {
    for (Index j = keys.begin; j < keys.end; j += kRunKeys) {
      meet_run(head_.run(args_, j, keys.end));
    }
  }

  void start_second_pass() {
    is_second_pass_ = true;
    for (Index v = 0; v < vectors_; ++v) share_[v] = 1 / total_[v];
  }

  // Whether hidden keys would all get a weight of zero, if none of their features is larger than
  // `feature`, and no bias than `bias`. False if either is not a number.
  bool outweighs_hidden(float feature, float bias) const {
    constexpr float kVanishes = -104;  // e^x is zero
    for (Index v = 0; v < vectors_; ++v) {
      Vec most{};
      for (Index d = 0; d < args_.depth; ++d) most = fma(abs(queries_[d][v]), feature, most);
      const Vec margin = (most + bias + args_.hidden) - largest_[v];
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!(margin[lane] < kVanishes)) return false;
      }
    }
    return true;
  }

  void finish(const Span& keys) const {
    for (Index v = 0; v < vectors_; ++v) {
      const Index first = first_ + v * kLanes, rows = lesser(rows_from(v), kLanes);
      const Vec share = is_second_pass_ ? splat(1) : 1 / total_[v];
      for (Index c = 0; c < args_.value_depth; c += kLanes) {
        Vec square[kLanes];
        NNC_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = sums_[c + i][v] * share;
        transpose_lanes(square);
        for (Index r = 0; r < rows; ++r) {
          store_up_to(head_.out.at(first + r, c), square[r], args_.value_depth - c);
        }
      }
      for (Index r = 0; r < rows; ++r) {
        if (!(total_[v][r] > 0)) Row(args_, head_, first + r).finish_undefined(keys);
      }
    }
  }

 private:
  Index rows_from(Index v) const { return count_ - v * kLanes; }

  // Spare lanes repeat the last query.
  void start_vector(Index v) {
    const Index first = first_ + v * kLanes;
    for (Index c = 0; c < args_.depth; c += kLanes) {
      Vec square[kLanes];
      load_columns(head_.query.from(first, c), rows_from(v), args_.depth - c, square);
      const Index columns = lesser(args_.depth - c, kLanes);
      for (Index i = 0; i < columns; ++i) queries_[c + i][v] = square[i] * args_.scale;
    }
    for (Index c = 0; c < whole_panels(args_.value_depth); ++c) sums_[c][v] = Vec{};
    largest_[v] = splat(kLowest);
    total_[v] = Vec{};
    for (int lane = 0; lane < kLanes; ++lane) {
      const Span bounds = head_.bounds(first + lesser(lane, rows_from(v) - 1), args_.keys);
      begin_[v][lane] = static_cast<std::int32_t>(bounds.begin);
      end_[v][lane] = static_cast<std::int32_t>(bounds.end);
      reach_ = reach_.hull(bounds);
      common_ = common_.overlap(bounds);
    }
  }

  template <int kVectors = kBlockVectors>
  void meet_run(const Run& run) {
    if constexpr (kVectors > 1) {
      if (vectors_ < kVectors) return meet_run<kVectors - 1>(run);
    }
    const Index first = run.first, count = run.count;
    multiply_lines<kVectors>(run.key, count, args_.depth, queries_, nullptr, scores_);
    const bool crosses_bounds = first < common_.begin || common_.end < first + count;
    if (crosses_bounds || args_.softcap != 0 || !holds_only(head_.mask, first, count, 1) ||
        !holds_only(head_.bias, first, count, 0)) {
      for (Index v = 0; v < kVectors; ++v) score(v, first, count);
    }
    Line fading;
    weigh<kVectors>(first, count, fading);
    if (args_.rounding.is_needed()) {
      if (!is_second_pass_) return;
      round_weights(count);
    }
    multiply_lines<kVectors>(run.value.transposed(), args_.value_depth, count, scores_, fading,
                             sums_);
  }

  // Turns one vector's products into scores.
  NNC_NOINLINE void score(Index v, Index first, Index count) {
    const Scoring scoring(args_);
    const IntVec begin = begin_[v], end = end_[v];
    const Index row = first_ + v * kLanes;
    const bool has_bias = head_.bias.data != nullptr, has_mask = head_.mask.data != nullptr;
    for (Index j = 0; j < count; j += kLanes) {
      Vec biases[kLanes], mask[kLanes];
      if (has_bias) load_columns(head_.bias.from(row, first + j), rows_from(v), count - j, biases);
      if (has_mask) load_columns(head_.mask.from(row, first + j), rows_from(v), count - j, mask);
      Line* scores = scores_ + j;
      IntVec key = IntVec{} + static_cast<std::int32_t>(first + j);
      for (Index i = 0, n = lesser(count - j, kLanes); i < n; ++i, key += 1) {
        IntVec is_visible = (begin <= key) & (key < end);
        if (has_mask) is_visible &= mask[i] != 0;
        scores[i][v] = scoring(scores[i][v], has_bias ? biases[i] : Vec{}, is_visible);
      }
    }
  }

  NNC_NOINLINE void round_weights(Index count) {
    const WeightRounding rounding = args_.rounding;
    for (Index v = 0; v < vectors_; ++v) {
      for (Index j = 0; j < count; ++j) scores_[j][v] = rounding(scores_[j][v] * share_[v]);
    }
  }

  // Turns scores into weights, and gives what the earlier weights must be multiplied by.
  template <int kVectors>
  NNC_INLINE void weigh(Index first, Index count, Line& fading) {
    Line* const scores = scores_;
    Vec largest[kVectors], total[kVectors] = {};
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) largest[v] = largest_[v];
    for (Index j = 0; j < count; ++j) {
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) largest[v] = at_least(largest[v], scores[j][v]);
    }
    const bool are_spread = head_.key.is_spread(args_.depth);
    for (Index j = 0; j < count; ++j) {
      if (are_spread) head_.prefetch(args_, first + count + j);  // for the next run
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        scores[j][v] = weight_of(scores[j][v], largest[v]);
        total[v] += scores[j][v];
      }
    }
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      fading[v] = weight_of(largest_[v], largest[v]);
      total_[v] = fma(total_[v], fading[v], total[v]);
      largest_[v] = largest[v];
    }
  }

  const AttentionArgs& args_;
  const Head& head_;
  const Index first_, count_, vectors_;
  Line *const scores_, *const queries_, *const sums_;
  Span reach_{args_.keys, 0};
  Span common_{0, args_.keys};  // the keys within the bounds of all its queries
  IntVec begin_[kBlockVectors], end_[kBlockVectors];
  Line largest_, total_, share_;  // as a Row's
  bool is_second_pass_ = false;
};

}  // namespace attending
}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ATTENTION_BLOCKS_H_
