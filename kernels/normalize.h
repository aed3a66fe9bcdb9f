// Softmax and layer normalization of contiguous float32 rows.
#ifndef NNC_KERNELS_NORMALIZE_H_
#define NNC_KERNELS_NORMALIZE_H_

#include "kernels/sweep.h"
#include "kernels/vector_math.h"

namespace nnc::kernels {
namespace {

// The sum of term(i, count), which gives up to kLanes terms from number i on. Blocks are added in
// double, so a long row loses no accuracy.
template <class Term>
NNC_INLINE double sum_of_terms(Index n, Term term) {
  constexpr Index kBlock = 32 * kLanes;
  double total = 0;
  Index i = 0;
  do {
    const Index end = n - i < kBlock ? n : i + kBlock;
    Vec sums{};
    for (; i + kLanes <= end; i += kLanes) sums += term(i, kLanes);
    if (i < end) sums += first_lanes(end - i) ? term(i, end - i) : Vec{};
    total += sum_lanes(sums);
    i = end;
  } while (i < n);
  return total;
}

// Skips NaNs.
NNC_INLINE float largest_in_row(const float* x, Index n) {
  Vec even = splat(-kInfinity);
  Vec odd = even;
  Index i = 0;
  for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
    even = at_least(even, load(x + i));
    odd = at_least(odd, load(x + i + kLanes));
  }
  for (; i < n; i += kLanes) {
    even = at_least(even, first_lanes(n - i) ? load_up_to(x + i, n - i) : odd);
  }
  even = at_least(even, odd);
  float largest = even[0];
  NNC_UNROLL
  for (int lane = 1; lane < kLanes; ++lane) largest = even[lane] > largest ? even[lane] : largest;
  return largest;
}

// `out` may be `x`.
struct SoftmaxArgs {
  Sweep rows;  // over out and x
  Index length;
  float* out;
  const float* x;
  Index log;
  NNC_FIELDS(rows, length, out, x, log)
};

inline void softmax_rows(const SoftmaxArgs& args) {
  const Index n = args.length;
  const bool logarithm = args.log != 0;
  for (SweepCursor at(args.rows, 0); at; ++at) {
    const float* x = args.x + at[1];
    float* out = args.out + at[0];
    const float largest = largest_in_row(x, n);
    const auto total = static_cast<float>(sum_of_terms(
        n, [&](Index i, Index count) __attribute__((always_inline)) {
          const Vec shifted = load_up_to(x + i, count) - largest;
          const Vec power = exp_of_negative(shifted);
          store_up_to(out + i, logarithm ? shifted : power, count);
          return power;
        }));
    const Vec scale = splat(logarithm ? 1 : 1 / total);
    const Vec shift = logarithm ? -log(splat(total)) : Vec{};
    for (Index i = 0; i < n; i += kLanes)
      store_up_to(out + i, fma(load_up_to(out + i, n - i), scale, shift), n - i);
  }
}

// `out` may be `x`.
struct NormalizeArgs {
  Sweep rows;  // over out and x
  Index length;
  float* out;
  const float* x;
  const float* scale;  // may be null
  const float* bias;   // may be null
  float epsilon;
  Index center;
  NNC_FIELDS(rows, length, out, x, scale, bias, epsilon, center)
};

inline void normalize_rows(const NormalizeArgs& args) {
  const Index n = args.length;
  const double share = 1 / static_cast<double>(n);
  for (SweepCursor at(args.rows, 0); at; ++at) {
    const float* x = args.x + at[1];
    float* out = args.out + at[0];
    const auto value = [&](Index i, Index count) { return load_up_to(x + i, count); };
    const float mean = args.center ? static_cast<float>(sum_of_terms(n, value) * share) : 0;
    const double squares = sum_of_terms(n, [&](Index i, Index count) {
      const Vec deviation = value(i, count) - mean;
      return deviation * deviation;
    });
    const Vec factor = 1 / square_root(splat(static_cast<float>(squares * share) + args.epsilon));
    for (Index i = 0; i < n; i += kLanes) {
      Vec y = (value(i, n - i) - mean) * factor;
      if (args.scale) y *= load_up_to(args.scale + i, n - i);
      if (args.bias) y += load_up_to(args.bias + i, n - i);
      store_up_to(out + i, y, n - i);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_NORMALIZE_H_
