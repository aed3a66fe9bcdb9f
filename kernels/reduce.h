// Sum, Prod, Max and Min over any axes. Long reductions are split in halves, so the error of a sum
// grows with the logarithm of its length.
#ifndef NNC_KERNELS_REDUCE_H_
#define NNC_KERNELS_REDUCE_H_

#include "kernels/functors.h"
#include "kernels/sweep.h"

namespace nnc::kernels {
namespace {

struct ReduceArgs {
  Sweep kept;     // over out and x
  Sweep reduced;  // over x
  void* out;
  const void* x;
  Index mean;  // whether to divide by the count
  NNC_FIELDS(kept, reduced, out, x, mean)
};

// What an empty reduction gives.
template <Fn kFn, class T>
NNC_INLINE T reduction_identity() {
  if constexpr (kFn == Fn::Sum || kFn == Fn::Prod) {
    return number<T>(kFn == Fn::Prod);
  } else if constexpr (std::is_integral_v<T>) {
    constexpr T kMax =
        static_cast<T>(static_cast<std::make_unsigned_t<T>>(-1) >> std::is_signed_v<T>);
    return kFn == Fn::Min ? kMax : static_cast<T>(~kMax);
  } else {
    return number<T>(kFn == Fn::Min ? __builtin_inf() : -__builtin_inf());
  }
}

// A few independent partial results.
template <Fn kFn, class T, int kCount>
struct Partials {
  T of[kCount];

  NNC_INLINE Partials() {
    NNC_UNROLL
    for (int i = 0; i < kCount; ++i) of[i] = reduction_identity<kFn, T>();
  }
  NNC_INLINE void add(int i, T value) { of[i] = Functor<kFn>::apply(of[i], value); }
  NNC_INLINE void add(const Partials& other) {
    NNC_UNROLL
    for (int i = 0; i < kCount; ++i) add(i, other.of[i]);
  }
};

constexpr Index kMostRuns = 8;

// A reader's `add_run` adds up to kLongestRun elements along the innermost loop to its kind of
// partial results.
template <class Reader, class T>
NNC_INLINE void add_runs(const Reader& reader, typename Reader::Result& result, const Sweep& sweep,
                         const T* x, Index runs, Index run) {
  for (Index i = 0; i < runs; ++i) {
    reader.add_run(result, x + i * sweep.stride(1, 0), sweep.stride(0, 0), run);
  }
}

// Reduces `count` steps of `loop`, with the loops inside it.
template <class Reader, class T>
typename Reader::Result reduce_pairwise(const Reader& reader, const Sweep& sweep, const T* x,
                                        Index loop, Index count) {
  while (count == 1 && loop > 0) count = sweep.extents[--loop];
  const Index run = loop == 0 ? count : sweep.extents[0];
  const Index runs = loop == 0 ? 1 : count;
  typename Reader::Result result;
  if (loop <= 1 && run <= Reader::kLongestRun && runs <= kMostRuns) {
    add_runs(reader, result, sweep, x, runs, run);
  } else {
    const Index half = (count + 1) / 2;
    result.add(reduce_pairwise(reader, sweep, x, loop, half));
    result.add(
        reduce_pairwise(reader, sweep, x + half * sweep.stride(loop, 0), loop, count - half));
  }
  typename Reader::Result returned;  // returning `result` itself would keep it out of registers
  NNC_UNROLL
  for (std::size_t i = 0; i < sizeof result.of / sizeof result.of[0]; ++i)
    returned.of[i] = result.of[i];
  return returned;
}

template <class Reader, class T>
NNC_INLINE typename Reader::Result reduce_all(const Reader& reader, const Sweep& sweep, Index size,
                                              const T* x) {
  if (size == 0) return {};
  // A pool's window is less work than a call.
  if (sweep.rank == 2 && sweep.extents[0] <= Reader::kLongestRun && sweep.extents[1] <= kMostRuns) {
    typename Reader::Result result;
    add_runs(reader, result, sweep, x, sweep.extents[1], sweep.extents[0]);
    return result;
  }
  return reduce_pairwise(reader, sweep, x, sweep.rank - 1, sweep.extents[sweep.rank - 1]);
}

// ---- Any type

template <Fn kFn, class T>
struct ScalarReader {
  using Result = Partials<kFn, T, 1>;
  static constexpr Index kLongestRun = 256;

  NNC_INLINE void add_run(Result& result, const T* x, Index stride, Index n) const {
    for (Index i = 0; i < n; ++i) result.add(0, x[i * stride]);
  }
};

template <Fn kFn, class T>
void reduce_scalars(const ReduceArgs& args) {
  using Divisor = std::conditional_t<std::is_unsigned_v<T>, std::uint64_t, std::int64_t>;
  const Index size = args.reduced.size();
  const bool divides = kFn == Fn::Sum && args.mean && (size > 0 || !std::is_integral_v<T>);
  for (SweepCursor at(args.kept, 0); at; ++at) {
    const T total = reduce_all(ScalarReader<kFn, T>{}, args.reduced, size,
                               static_cast<const T*>(args.x) + at[1])
                        .of[0];
    static_cast<T*>(args.out)[at[0]] =
        divides ? static_cast<T>(total / static_cast<Divisor>(size)) : total;
  }
}

// ---- float32

// Each lane belongs to another result. Those results lie side by side in x.
template <Fn kFn, int kVectors>
struct AdjacentReader {
  using Result = Partials<kFn, Vec, kVectors>;
  static constexpr Index kLongestRun = 32;

  NNC_INLINE void add_run(Result& result, const float* x, Index stride, Index n) const {
    for (Index i = 0; i < n; ++i) {
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) result.add(v, load(x + i * stride + v * kLanes));
    }
  }
};

// The same for fewer than kLanes results.
template <Fn kFn>
struct RaggedReader {
  using Result = Partials<kFn, Vec, 1>;
  static constexpr Index kLongestRun = 32;
  Index lanes;

  NNC_INLINE void add_run(Result& result, const float* x, Index stride, Index n) const {
    for (Index i = 0; i < n; ++i) result.add(0, load_partial(x + i * stride, lanes));
  }
};

// The same for up to kLanes results at any spacing.
template <Fn kFn>
struct SpacedReader {
  using Result = Partials<kFn, Vec, 1>;
  static constexpr Index kLongestRun = 32;
  Index offsets[kLanes];

  // Spare lanes repeat the first.
  NNC_INLINE SpacedReader(Index spacing, Index lanes) {
    for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = lane < lanes ? lane * spacing : 0;
  }

  NNC_INLINE void add_run(Result& result, const float* x, Index stride, Index n) const {
    for (Index i = 0; i < n; ++i) {
      Vec values{};
      NNC_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) values[lane] = x[i * stride + offsets[lane]];
      result.add(0, values);
    }
  }
};

// All lanes belong to one result, whose innermost loop is contiguous.
template <Fn kFn>
struct RunReader {
  using Result = Partials<kFn, Vec, 2>;
  static constexpr Index kLongestRun = 64 * kLanes;

  NNC_INLINE void add_run(Result& result, const float* x, Index, Index n) const {
    Index i = 0;
    for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
      result.add(0, load(x + i));
      result.add(1, load(x + i + kLanes));
    }
    if (i + kLanes <= n) {
      result.add(0, load(x + i));
      i += kLanes;
    }
    if (i < n)
      result.add(1,
                 first_lanes(n - i) ? load_partial(x + i, n - i) : reduction_identity<kFn, Vec>());
  }
};

template <Fn kFn>
NNC_INLINE float reduce_lanes(Vec v) {
  if (kFn == Fn::Sum) return sum_lanes(v);
  float result = v[0];
  for (int lane = 1; lane < kLanes; ++lane) result = Functor<kFn>::apply(result, v[lane]);
  return result;
}

// For a reduction whose innermost loop is contiguous.
template <Fn kFn>
void reduce_along_vectors(const ReduceArgs& args) {
  const Index size = args.reduced.size();
  for (SweepCursor at(args.kept, 0); at; ++at) {
    const auto halves =
        reduce_all(RunReader<kFn>{}, args.reduced, size, static_cast<const float*>(args.x) + at[1]);
    const float total = reduce_lanes<kFn>(Functor<kFn>::apply(halves.of[0], halves.of[1]));
    static_cast<float*>(args.out)[at[0]] = args.mean ? total / static_cast<float>(size) : total;
  }
}

// For any other: a vector holds neighbouring results.
template <Fn kFn>
void reduce_across_vectors(const ReduceArgs& args) {
  constexpr int kTile = 4;
  const Index size = args.reduced.size();
  const Index columns = args.kept.extents[0];
  const Index out_stride = args.kept.stride(0, 0);
  const Index x_stride = args.kept.stride(0, 1);
  const auto finish = [&](Vec total) {
    return kFn == Fn::Sum && args.mean ? total / static_cast<float>(size) : total;
  };
  for (SweepCursor at(args.kept, 1); at; ++at) {
    const float* x = static_cast<const float*>(args.x) + at[1];
    float* out = static_cast<float*>(args.out) + at[0];
    Index i = 0;
    if (x_stride == 1 && out_stride == 1) {
      for (; i + kTile * kLanes <= columns; i += kTile * kLanes) {
        const auto tile = reduce_all(AdjacentReader<kFn, kTile>{}, args.reduced, size, x + i);
        for (int v = 0; v < kTile; ++v) store(out + i + v * kLanes, finish(tile.of[v]));
      }
      for (; i + kLanes <= columns; i += kLanes) {
        store(out + i,
              finish(reduce_all(AdjacentReader<kFn, 1>{}, args.reduced, size, x + i).of[0]));
      }
      if (i < columns) {
        const Vec totals =
            reduce_all(RaggedReader<kFn>{columns - i}, args.reduced, size, x + i).of[0];
        store_partial(out + i, finish(totals), columns - i);
      }
      continue;
    }
    for (; i < columns; i += kLanes) {
      const Index lanes = columns - i < kLanes ? columns - i : kLanes;
      const Vec totals = finish(
          reduce_all(SpacedReader<kFn>(x_stride, lanes), args.reduced, size, x + i * x_stride)
              .of[0]);
      for (Index lane = 0; lane < lanes; ++lane) out[(i + lane) * out_stride] = totals[lane];
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_REDUCE_H_
