// A product of a few rows that a ReLU has left mostly zero. Such a product waits for its weights,
// and those that meet a zero are never read. They must be finite, and then the sums are the same.
#ifndef NNC_KERNELS_SPARSE_GEMM_H_
#define NNC_KERNELS_SPARSE_GEMM_H_

#include "kernels/lone_row.h"

namespace nnc::kernels {
namespace {

// Bit i is set unless lane i is zero.
NNC_INLINE std::uint64_t nonzero_lanes(Vec v) {
#if defined(NNC_SIMD_AVX512)
  constexpr int kUnequal = 4;  // or a NaN
  return __builtin_ia32_cmpps512_mask(v, Vec{}, kUnequal, -1, kCurrentRounding);
#elif defined(NNC_SIMD_AVX2)
  return static_cast<std::uint32_t>(__builtin_ia32_movmskps256(bit_cast<Vec>(v != 0)));
#elif defined(NNC_SIMD_SSE2)
  return static_cast<std::uint32_t>(__builtin_ia32_movmskps(bit_cast<Vec>(v != 0)));
#else
  std::uint64_t bits = 0;
  NNC_UNROLL
  for (int i = 0; i < kLanes; ++i) bits |= std::uint64_t{v[i] != 0} << i;
  return bits;
#endif
}

constexpr Index kTermsInWord = 64;

// A bit for each of the next terms, of which so many are `left`.
NNC_INLINE std::uint64_t nonzero_terms(const float* terms, Index left) {
  std::uint64_t word = 0;
  for (Index i = 0; i < kTermsInWord && i < left; i += kLanes) {
    word |= nonzero_lanes(load_up_to(terms + i, left - i)) << i;
  }
  return word;
}

// Those of a stretch of one row's terms that are not zero.
struct SparseTerms {
  static constexpr Index kMost = 1024;

  NNC_INLINE SparseTerms(const float* from, Index terms) : values(from) {
    for (Index first = 0; first < terms; first += kTermsInWord) {
      std::uint64_t word = nonzero_terms(from + first, terms - first);
      for (; word != 0; word &= word - 1) {
        places[count++] = static_cast<std::uint16_t>(first + __builtin_ctzll(word));
      }
    }
  }

  const float* values;
  Index count = 0;
  std::uint16_t places[kMost];
};

// out = terms * weights + the addends, which may be null.
struct SparseRow {
  static constexpr int kWidestTile = 8;

  const SparseTerms& terms;
  const float* weights;
  Index panel_step, columns;
  const float* addends[2];
  float* out;

  template <int kVectors = kWidestTile>
  NNC_INLINE void multiply(Index column = 0) const {
    for (; columns - column > (kVectors - 1) * kLanes; column += kVectors * kLanes) {
      tile<kVectors>(column);
    }
    if constexpr (kVectors > 1) multiply<kVectors / 2>(column);
  }

  template <int kVectors>
  NNC_INLINE void tile(Index column) const {
    constexpr Index kWidth = kVectors * kLanes;
    const float* const panels = weights + column / kPanelWidth * panel_step + column % kPanelWidth;
    // No processor foresees these rows, so each tile asks for those of the next.
    const Index ahead = columns - column >= 2 * kWidth ? kWidth / kPanelWidth * panel_step : 0;
    Vec sums[kVectors] = {};
    for (Index i = 0; i < terms.count; ++i) {
      const Index place = terms.places[i];
      const Vec factor = splat(terms.values[place]);
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Index panel = v * kLanes / kPanelWidth, within = v * kLanes % kPanelWidth;
        const float* const row = panels + panel * panel_step + place * kPanelWidth;
        if (within == 0) __builtin_prefetch(row + ahead);
        sums[v] = fma(load(row + within), factor, sums[v]);
      }
    }
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) finish(sums[v], column + v * kLanes);
  }

  NNC_INLINE void finish(Vec sums, Index column) const {
    for (const float* addend : addends) {
      if (addend) sums += load_up_to(addend + column, columns - column);
    }
    store_up_to(out + column, sums, columns - column);
  }
};

// A dense product reads each weight once for all its rows, and in an order that caches foresee. So
// a further row may bring fewer terms than the first, and fewer still if the weights are many.
template <class Weight>
NNC_INLINE bool is_sparse_enough(const GemmArgs<Weight>& args) {
  constexpr Index kMostCachedWeights = 1 << 17;
  const Index terms = args.depth.extents[0], rows = trip_count(args.rows);
  const Index further = terms * args.columns <= kMostCachedWeights ? terms / 5 : terms / 12;
  Index allowed = terms / 2 + (rows - 1) * further;
  ProductCursor row(args.rows, args.rows.rank);
  for (Index left = rows; left > 0 && allowed >= 0; --left, row.advance()) {
    for (Index first = 0; first < terms; first += kTermsInWord) {
      allowed -= __builtin_popcountll(nonzero_terms(args.a + row.a + first, terms - first));
    }
  }
  return allowed >= 0;
}

template <class Weight>
NNC_NOINLINE void multiply_sparse_rows(const GemmArgs<Weight>& args) {
  const Index depth = args.depth.extents[0];
  ProductCursor row(args.rows, args.rows.rank);
  for (Index rows = trip_count(args.rows); rows > 0; --rows, row.advance()) {
    float* const out = args.out + row.out;
    const float* const residual = args.residual ? args.residual + row.residual : nullptr;
    for (Index first = 0; first < depth; first += SparseTerms::kMost) {
      const Index left = depth - first;
      const SparseTerms terms(args.a + row.a + first,
                              left < SparseTerms::kMost ? left : SparseTerms::kMost);
      const SparseRow stretch{terms,
                              args.weights + first * kPanelWidth,
                              args.panel_step,
                              args.columns,
                              {first == 0 ? args.bias : nullptr, first == 0 ? residual : out},
                              out};
      stretch.multiply();
    }
    if (args.activation.fn != Fn::Identity) activate(args.activation, out, out, args.columns);
  }
}

// As packed_gemm, for dense panels.
template <class Weight>
void packed_sparse_gemm(const GemmArgs<Weight>& args) {
  if (args.groups.count != 1) return packed_gemm(args);
  const ProductLoops& depth = args.depth;
  const bool is_one_run = depth.rank == 1 && depth.a[0] == 1 && depth.extents[0] > 0;
  is_one_run&& is_sparse_enough(args) ? multiply_sparse_rows(args) : packed_row_gemm(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SPARSE_GEMM_H_
