// Attention of a few queries, as in decoding. Lanes run along whichever axis of the keys and the
// values is adjacent in memory, so that each is read once, from front to back.
#ifndef NNC_KERNELS_ATTENTION_ROWS_H_
#define NNC_KERNELS_ATTENTION_ROWS_H_

#include "kernels/attention_head.h"
#include "kernels/normalize.h"
#include "kernels/transpose_lanes.h"

namespace nnc::kernels {
namespace {
namespace attending {

constexpr Index kRowKeys = 16 * kPanelWidth;  // the most that a query meets at a time

// sums[c] += x[r] * m[r, c], for adjacent columns that fill up to kVectors vectors.
template <int kVectors>
NNC_INLINE void add_scaled_rows(const float* x, Matrix<const float> m, Index rows, Index columns,
                                float* sums) {
  const Index last = lesser(columns - (kVectors - 1) * kLanes, kLanes);
  Vec totals[kVectors] = {};
  for (Index r = 0; r < rows; ++r, m.data += m.row) {
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec part = kVectors == 1 ? load_up_to(m.data, last) : load(m.data + v * kLanes);
      totals[v] = fma(part, x[r], totals[v]);
    }
  }
  NNC_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    store_up_to(sums + v * kLanes, load_up_to(sums + v * kLanes, last) + totals[v], last);
  }
}

// The same for up to kLanes columns, whose rows are adjacent.
NNC_INLINE void add_dot_products(const float* x, Matrix<const float> m, Index rows, Index columns,
                                 float* sums) {
  Vec totals[kLanes];
  const Index whole = rows / kLanes * kLanes;
  NNC_UNROLL
  for (int c = 0; c < kLanes; ++c) {
    Vec total{};
    for (Index r = 0; r < whole; r += kLanes) total = fma(load(m.data + r), load(x + r), total);
    if (whole < rows) {
      total = fma(load_partial(m.data + whole, rows - whole), load_partial(x + whole, rows - whole),
                  total);
    }
    totals[c] = total;
    if (c + 1 < columns) m.data += m.column;
  }
  store_up_to(sums, load_up_to(sums, columns) + sums_as_lanes(totals), columns);
}

// sums += x * m
NNC_NOINLINE inline void add_product(const float* x, const Matrix<const float>& m, Index rows,
                                     Index columns, float* sums) {
  constexpr int kVectors = 4;
  Index c = 0;
  if (m.column != 1) {
    for (; c < columns; c += kLanes) add_dot_products(x, m.from(0, c), rows, columns - c, sums + c);
    return;
  }
  for (; c + kVectors * kLanes <= columns; c += kVectors * kLanes) {
    add_scaled_rows<kVectors>(x, m.from(0, c), rows, columns - c, sums + c);
  }
  for (; c < columns; c += kLanes) add_scaled_rows<1>(x, m.from(0, c), rows, columns - c, sums + c);
}

NNC_INLINE void fill_with_zeros(float* x, Index n) {
  for (Index i = 0; i < n; i += kLanes) store_up_to(x + i, Vec{}, n - i);
}

// One query's online softmax. Its result holds the weighted sum of the values so far.
class Row {
 public:
  struct Progress {
    float largest = kLowest;  // of the scores so far
    float total = 0;          // of e^(score - largest)
    float share = 0;          // in a second pass, the reciprocal of the first one's total
  };

  Row(const AttentionArgs& args, const Head& head, Index row)
      : args_(args), head_(head), row_(row), out_(head.out.at(row, 0)) {}

  void start() const { fill_with_zeros(out_, args_.value_depth); }

  // Takes in up to kRowKeys more keys.
  void meet(const Run& run, Progress& progress) const {
    const Index count = run.count;
    alignas(sizeof(Vec)) float scores[kRowKeys];
    fill_with_zeros(scores, count);
    add_product(head_.query.at(row_, 0), run.key.transposed(), args_.depth, count, scores);
    score(scores, run.first, count);
    const float here = largest_in_row(scores, count);
    const float largest = here > progress.largest ? here : progress.largest;
    Vec totals{};
    for (Index j = 0; j < count; j += kLanes) {
      const Vec weights = weight_of(load(scores + j), splat(largest));
      store(scores + j, weights);
      totals += weights;
    }
    const float fading = weight_of(splat(progress.largest), splat(largest))[0];
    progress = {largest, progress.total * fading + sum_lanes(totals), progress.share};
    if (args_.rounding.is_needed()) {
      if (progress.share == 0) return;
      for (Index j = 0; j < count; j += kLanes)
        store(scores + j, args_.rounding(load(scores + j) * progress.share));
    } else {
      scale_result(fading);
    }
    add_product(scores, run.value, count, args_.value_depth, out_);
  }

  void finish(const Span& keys, float total) const {
    if (!(total > 0)) return finish_undefined(keys);
    if (!args_.rounding.is_needed()) scale_result(1 / total);
  }

  // For a query whose softmax is NaN, since it sees nothing or has such a score.
  NNC_NOINLINE void finish_undefined(const Span& keys) const {
    start();
    if (args_.keys == 0) return;
    if (!args_.zeroes_nan_rows && !(args_.zeroes_empty_rows && is_empty(keys))) {
      return scale_result(__builtin_nanf(""));
    }
    const float weights[kRunKeys] = {};  // which still pass on a NaN among the values
    for (Index j = keys.begin; j < keys.end; j += kRunKeys) {
      const Run run = head_.run(args_, j, keys.end);
      add_product(weights, run.value, run.count, args_.value_depth, out_);
    }
  }

 private:
  // Turns products into scores, and fills the last vector up with -inf.
  NNC_NOINLINE void score(float* products, Index first, Index count) const {
    const Scoring scoring(args_);
    const Span bounds = head_.bounds(row_, args_.keys);
    const auto& biases = head_.bias;
    const auto& mask = head_.mask;
    for (Index j = 0; j < count; j += kLanes) {
      const Index key = first + j, left = count - j;
      const auto before = [&](Index bound) { return first_lanes(greater(bound - key, 0)); };
      IntVec is_visible = before(bounds.end) & ~before(bounds.begin);
      if (mask.data) is_visible &= load_strided(mask.at(row_, key), mask.column, left) != 0;
      const Vec bias =
          biases.data ? load_strided(biases.at(row_, key), biases.column, left) : Vec{};
      const Vec scores = scoring(load_up_to(products + j, left) * args_.scale, bias, is_visible);
      store(products + j, first_lanes(left) ? scores : splat(-kInfinity));
    }
  }

  bool is_empty(const Span& keys) const {
    for (Index j = keys.begin; j < keys.end; j += kLanes) {
      float added[kLanes] = {};
      score(added, j, lesser(kLanes, keys.end - j));
      for (const float addend : added) {
        if (addend != -kInfinity) return false;
      }
    }
    return true;
  }

  void scale_result(float factor) const {
    const Index n = args_.value_depth;
    for (Index i = 0; i < n; i += kLanes) {
      store_up_to(out_ + i, load_up_to(out_ + i, n - i) * factor, n - i);
    }
  }

  const AttentionArgs& args_;
  const Head& head_;
  Index row_;
  float* out_;
};

// Short runs keep both streams, of keys and of values, coming from memory. But a run of transposed
// ones is a piece of each feature, which must be long to be a stream at all.
NNC_INLINE Index length_of_runs(const AttentionArgs& args) {
  if (args.key.all.column == 1 && args.value.all.column == 1) return kPanelWidth;
  return args.key.widened || args.value.widened ? kRunKeys : kRowKeys;
}

// All queries of the heads from `first_head` on that share their keys. Several take each run of
// keys in turn, while it is in the cache.
inline void attend_by_rows(const AttentionArgs& args, Index first_head) {
  constexpr Index kTogether = kPanelWidth / 2;
  const Index rows = args.extents[args.rank - 1] * args.queries;
  const Index length = length_of_runs(args);
  for (Index first = 0; first < rows; first += kTogether) {
    const Index count = lesser(kTogether, rows - first);
    Head heads[kTogether];
    Row::Progress progress[kTogether];
    const auto row = [&](Index i) { return Row(args, heads[i], (first + i) % args.queries); };
    for (Index i = 0; i < count; ++i) {
      heads[i] = Head(args, first_head + (first + i) / args.queries);
      row(i).start();
    }
    const Span keys = heads[0].present_keys(args);
    for (int passes = args.rounding.is_needed() ? 2 : 1; passes > 0; --passes) {
      for (Index j = keys.begin; j < keys.end; j += length) {
        if (heads[0].key.is_spread(args.depth)) {
          for (Index i = 0; i < length; ++i) heads[0].prefetch(args, j + length + i);
        }
        const Run run = heads[0].run(args, j, keys.end, length);
        for (Index i = 0; i < count; ++i) row(i).meet(run, progress[i]);
      }
      for (Index i = 0; passes > 1 && i < count; ++i) progress[i].share = 1 / progress[i].total;
    }
    for (Index i = 0; i < count; ++i) row(i).finish(keys, progress[i].total);
  }
}

}  // namespace attending
}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ATTENTION_ROWS_H_
