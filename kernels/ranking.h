// The best element of each row, or the best k in order.
#ifndef NNC_KERNELS_RANKING_H_
#define NNC_KERNELS_RANKING_H_

#include "kernels/sweep.h"

namespace nnc::kernels {
namespace {

struct ArgReduceArgs {
  Sweep rows;  // over out and x
  Index length;
  Index stride;
  std::int64_t* out;
  const void* x;
  Index largest;
  Index last;  // which of equal elements wins
  NNC_FIELDS(rows, length, stride, out, x, largest, last)
};

// A NaN wins, as it does in Max and Min.
template <class T>
void arg_reduce(const ArgReduceArgs& args) {
  const Index step = args.last ? -1 : 1;
  for (SweepCursor at(args.rows, 0); at; ++at) {
    const T* x = static_cast<const T*>(args.x) + at[1];
    Index position = 0;
    T best{};
    for (Index seen = 0, i = args.last ? args.length - 1 : 0; seen < args.length;
         ++seen, i += step) {
      const T value = x[i * args.stride];
      if (seen > 0 && (args.largest ? value <= best : value >= best)) continue;
      best = value;
      position = i;
      if (is_nan(value)) break;
    }
    args.out[at[0]] = position;
  }
}

// The results' rows are contiguous.
struct TopKArgs {
  Sweep rows;  // over either result, and x
  Index length;
  Index stride;
  Index k;  // at most `length`
  void* values;
  std::int64_t* positions;
  const void* x;
  Index largest;
  NNC_FIELDS(rows, length, stride, k, values, positions, x, largest)
};

// The positions kept so far, as a heap with the worst on top.
template <class T>
struct RankingHeap {
  const T* x;
  Index stride;
  bool largest;
  std::int64_t* positions;

  // NaN is above every number, and of equal elements the earlier is better.
  bool is_worse(std::int64_t i, std::int64_t j) const {
    const T a = x[(largest ? i : j) * stride];
    const T b = x[(largest ? j : i) * stride];
    if (a < b || a > b) return a < b;
    return is_nan(a) == is_nan(b) ? i > j : is_nan(b);
  }

  void sink(std::int64_t position, Index hole, Index size) const {
    for (Index child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
      if (child + 1 < size && is_worse(positions[child + 1], positions[child])) ++child;
      if (!is_worse(positions[child], position)) break;
      positions[hole] = positions[child];
    }
    positions[hole] = position;
  }
};

template <class T>
void top_k(const TopKArgs& args) {
  const Index k = args.k;
  for (SweepCursor at(args.rows, 0); at && k > 0; ++at) {
    std::int64_t* positions = args.positions + at[0];
    const RankingHeap<T> heap{static_cast<const T*>(args.x) + at[1], args.stride, args.largest != 0,
                              positions};
    for (Index i = k - 1; i >= 0; --i) heap.sink(i, i, k);
    for (Index i = k; i < args.length; ++i) {
      if (heap.is_worse(positions[0], i)) heap.sink(i, 0, k);
    }
    for (Index last = k - 1; last >= 0; --last) {
      const std::int64_t worst = positions[0];
      heap.sink(positions[last], 0, last);
      positions[last] = worst;
      static_cast<T*>(args.values)[at[0] + last] = heap.x[worst * args.stride];
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_RANKING_H_
