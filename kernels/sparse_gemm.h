// A product of a few rows that a ReLU has left mostly zero. Such a product waits for its weights,
// and those that meet a zero are never read. They must be finite, and then the sums are the same.
#ifndef NNC_KERNELS_SPARSE_GEMM_H_
#define NNC_KERNELS_SPARSE_GEMM_H_

#include "kernels/gemm.h"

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

// Which terms of a row are not zero.
struct NonzeroTerms {
  static constexpr Index kWordBits = 64;
  static constexpr Index kMostTerms = 1024;

  // Gives how many there are.
  NNC_INLINE Index find(const float* row, Index terms) {
    Index count = 0;
    for (Index first = 0; first < terms; first += kWordBits) {
      std::uint64_t word = 0;
      for (Index i = 0; i < kWordBits && first + i < terms; i += kLanes) {
        word |= nonzero_lanes(load_up_to(row + first + i, terms - first - i)) << i;
      }
      words[first / kWordBits] = word;
      count += __builtin_popcountll(word);
    }
    return count;
  }

  NNC_INLINE Index list(Index terms, std::uint16_t* places) const {
    Index count = 0;
    for (Index first = 0; first < terms; first += kWordBits) {
      for (std::uint64_t word = words[first / kWordBits]; word != 0; word &= word - 1) {
        places[count++] = static_cast<std::uint16_t>(first + __builtin_ctzll(word));
      }
    }
    return count;
  }

  std::uint64_t words[kMostTerms / kWordBits];
};

// One row times the weights of the listed terms.
struct SparseRow {
  static constexpr int kWidestTile = 8;

  const TileFactors& factors;
  const float* weights;
  const TileResult& result;
  Index row, columns;
  const std::uint16_t* places;
  Index count;

  template <int kVectors = kWidestTile>
  NNC_INLINE void multiply(Index column = 0) const {
    for (; columns - column > (kVectors - 1) * kLanes; column += kVectors * kLanes) {
      tile<kVectors>(column);
    }
    if constexpr (kVectors > 1) multiply<kVectors / 2>(column);
  }

  template <int kVectors>
  NNC_INLINE void tile(Index column) const {
    const float* const a = factors.a[row] + factors.run_offsets[0];
    const float* panels[kVectors];
    Vec sums[kVectors];
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Index first = column + v * kLanes;
      panels[v] = weights + first / kPanelWidth * factors.panel_step + first % kPanelWidth;
      sums[v] = Vec{};
    }
    for (Index i = 0; i < count; ++i) {
      const Index offset = places[i] * factors.weight_step;
      const Vec factor = splat(a[places[i]]);
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = fma(load(panels[v] + offset), factor, sums[v]);
    }
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) finish(sums[v], column + v * kLanes);
  }

  NNC_INLINE void finish(Vec sums, Index column) const {
    for (int i = 0; i < result.addend_count; ++i) {
      sums += load_up_to(result.addends[i][row] + column, columns - column);
    }
    if (result.clamps) sums = at_most(at_least(sums, splat(result.low)), splat(result.high));
    store_up_to(result.out[row] + column, sums, columns - column);
  }
};

struct SparseTiles : PanelTiles<Sharing::matrix> {
  static bool can_repeat(Index) { return false; }

  // A dense tile reads each weight once for all its rows, and in an order that caches foresee.
  static Index most_nonzeros(const TileFactors& factors) {
    return factors.run_length * (4 + factors.rows) / 8;
  }

  static bool is_sparse(const TileFactors& factors, NonzeroTerms* rows) {
    if (factors.runs != 1 || factors.run_step != 1) return false;
    if (factors.run_length > NonzeroTerms::kMostTerms) return false;
    Index left = most_nonzeros(factors);
    for (Index r = 0; r < factors.rows && left >= 0; ++r) {
      left -= rows[r].find(factors.a[r] + factors.run_offsets[0], factors.run_length);
    }
    return left >= 0;
  }

  static void multiply(const TileFactors& factors, const float* weights, const TileResult& result,
                       Index columns) {
    NonzeroTerms rows[kTileRows];
    if (!is_sparse(factors, rows)) return PanelTiles::multiply(factors, weights, result, columns);
    std::uint16_t places[NonzeroTerms::kMostTerms];
    for (Index r = 0; r < factors.rows; ++r) {
      const Index count = rows[r].list(factors.run_length, places);
      SparseRow{factors, weights, result, r, columns, places, count}.multiply();
    }
  }
};

template <class Weight>
void packed_sparse_gemm(const GemmArgs<Weight>& args) {
  multiply_blocks<SparseTiles>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SPARSE_GEMM_H_
