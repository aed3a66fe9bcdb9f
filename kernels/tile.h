// The register tiles under every float product: a few rows of activations times packed weights.
//
// Activations are read where they lie. Each row has a pointer of its own, and the sum runs over a
// list of strided runs, so a convolution's windows need no im2col.
#ifndef NNC_KERNELS_TILE_H_
#define NNC_KERNELS_TILE_H_

#include "kernels/tile_vector.h"

namespace nnc::kernels {
namespace {

// What a tile multiplies. Row r sums a[r][run_offsets[i] + j * run_step] times the next row of the
// weights, for each of the runs i and each j < run_length.
struct TileFactors {
  Index rows;
  const float* a[kTileRows];
  const Index* run_offsets;
  Index runs, run_length, run_step;
  Index weight_step, panel_step;  // from one row of a panel to the next, and between panels
  // A full tile may be repeated further along `a`, which spares short sums the setting up.
  Index repeats = 1, repeat_step = 0;
  // It may also look ahead, and ask for weights that later tiles need. They begin this far from its
  // own, and it takes a step through them for every kLookaheadTerms. Those must divide a dense run.
  Index ahead = 0, ahead_step = 0;
};

// Whether part of a vector is loaded and stored as quickly as all of it.
constexpr bool kMasksAreFree = kTileLanes == 16;
// Whether a tile's last vector may be such a part.
constexpr bool kTilesEndAnywhere = kTileLanes >= 8;
// The terms of a long sum that go at a time, where tiles look ahead. AVX-512's are four panels
// wide, and have the memory busy without that.
constexpr int kLookaheadTerms = kTileLanes == 8 ? 8 : 1;

// Where its sums go: out = clamp(sums + addends), in whole vectors.
struct TileResult {
  Index columns = PTRDIFF_MAX;  // the last vector ends here, if kTilesEndAnywhere
  float* out[kTileRows];
  const float* addends[2][kTileRows];
  int addend_count = 0;
  bool clamps = false;
  float low, high;
  Index out_step = 0, addend_steps[2] = {};  // from one repeat to the next

  // Gives the rows of one more addend, for the caller to point.
  const float** new_addend(Index step) {
    addend_steps[addend_count] = step;
    return addends[addend_count++];
  }
};

// How far ahead of its sum a tile asks for weights. One row alone outruns any such request.
constexpr Index kPrefetchWeights = 16 * kPanelWidth;

// The rows of the next tile. Two middling tiles are faster than a full one and a thin one.
NNC_INLINE Index next_tile_rows(Index rows_left) {
  if (rows_left <= kTileRows) return rows_left;
  return rows_left < 2 * kTileRows ? (rows_left + 1) / 2 : kTileRows;
}

constexpr int kTileRegisters = kRegisters * kLanes / kTileLanes;
// A microcontroller has few of them, but an activation takes a scalar register there.
constexpr bool kIsCramped = kTileRegisters <= 8;

// The most vectors, up to `limit`, that fit the registers and line up with the panels.
constexpr int tile_vectors(int rows, int limit) {
  for (int vectors = limit; vectors > 1; --vectors) {
    const int columns = vectors * kTileLanes;
    const bool lines_up = columns % kPanelWidth == 0 || kPanelWidth % columns == 0;
    const int operands = kIsCramped ? 2 : (rows < vectors ? rows : vectors) + 1;
    if (lines_up && rows * vectors + operands <= kTileRegisters) return vectors;
  }
  return 1;
}

#define NNC_FOR_TILE(r, v) \
  NNC_UNROLL for (int r = 0; r < kRows; ++r) NNC_UNROLL for (int v = 0; v < kVectors; ++v)

template <bool kIsRagged, int kRows, int kVectors>
NNC_INLINE void store_sums(TileVec (&sums)[kRows][kVectors], const TileResult& result, Index column,
                           Index repeat, Index lanes) {
  constexpr int kMasked = kIsRagged ? kVectors - 1 : -1;
  for (int i = 0; i < result.addend_count; ++i) {
    const Index first = column + repeat * result.addend_steps[i];
    NNC_FOR_TILE(r, v) {
      const float* addend = result.addends[i][r] + first + v * kTileLanes;
      sums[r][v] += v == kMasked ? load_tile(addend, lanes) : load_tile(addend);
    }
  }
  if (result.clamps) {
    NNC_FOR_TILE(r, v) sums[r][v] = at_least(sums[r][v], result.low);
    if (!(kIsCramped || kProfile.is_desktop()) || result.high < __builtin_inff()) {
      NNC_FOR_TILE(r, v) sums[r][v] = at_most(sums[r][v], result.high);
    }
  }
  const Index first = column + repeat * result.out_step;
  NNC_FOR_TILE(r, v) {
    float* out = result.out[r] + first + v * kTileLanes;
    if constexpr (kIsRagged) {
      v == kMasked ? store_partial(out, sums[r][v], lanes) : store(out, sums[r][v]);
    } else {
      store(out, sums[r][v]);
    }
  }
}

template <int kRows, int kVectors>
NNC_INLINE void store_tile(TileVec (&sums)[kRows][kVectors], const TileResult& result, Index column,
                           Index repeat) {
  const Index left = result.columns - column - (kVectors - 1) * kTileLanes;
  if constexpr (kTilesEndAnywhere && !kMasksAreFree) {
    if (left < kTileLanes) return store_sums<true>(sums, result, column, repeat, left);
  }
  store_sums<kMasksAreFree>(sums, result, column, repeat, left < kTileLanes ? left : kTileLanes);
}

// Tuned for AMD's processors, GCC would load a vector again for each product that it is part of.
template <class Vector>
NNC_INLINE Vector in_register(Vector v) {
#if defined(NNC_SIMD_AVX512) || defined(NNC_SIMD_AVX2)
  __asm__("" : "+v"(v));
#endif
  return v;
}

// Keeps a place that steps along as one number. GCC would make each use of it a number of its own,
// and run out of registers.
template <class Place>
NNC_INLINE void keep_stepping(Place& place) {
  __asm__("" : "+r"(place));
}

// A second addend is a residual, which was made long ago. It arrives while a long sum runs.
template <int kRows, int kVectors>
NNC_INLINE void prefetch_residual(const TileResult& result, Index column, Index repeat) {
  const Index first = column + repeat * result.addend_steps[1];
  NNC_FOR_TILE(r, v) {
    if (v * kTileLanes % kPanelWidth == 0)
      __builtin_prefetch(result.addends[1][r] + first + v * kTileLanes);
  }
}

// In a matrix product all columns share an activation. In a depthwise one each has its own, and
// they lie side by side.
enum class Sharing { matrix, depthwise };

// Takes kTerms at a time, and looks ahead if those are several.
template <Sharing kSharing, int kRows, int kVectors, int kTerms, class Weight>
NNC_INLINE void multiply_tile(const TileFactors& factors, const Weight* weights,
                              const TileResult& result, Index column, Index columns_left,
                              Index repeat) {
  constexpr bool kDepthwise = kSharing == Sharing::depthwise;
  const Index last = columns_left - (kVectors - 1) * kTileLanes;
  const Index lanes = last < kTileLanes ? last : kTileLanes;
  auto activation = [&](int r, int v, Index offset) {
    const float* a = factors.a[r] + offset;
    if constexpr (kDepthwise) {
      const bool is_masked = v == kVectors - 1 && (kVectors == 1 || kMasksAreFree);
      a += v * kTileLanes;
      return is_masked ? load_tile(a, lanes) : load_activations(a);
    } else {
      return *a;
    }
  };
  weights += column / kPanelWidth * factors.panel_step + column % kPanelWidth;
  const Weight* panels[kVectors];
  NNC_UNROLL
  for (int v = 0; v < kVectors; ++v) panels[v] = weights + v * factors.panel_step;
  auto weight = [&](int v) {
    if constexpr (kProfile.walks_panels()) return next_weights(panels[v]);
    const Index first = v * kTileLanes;
    const TileVec w =
        load_tile_weights(weights + first / kPanelWidth * factors.panel_step + first % kPanelWidth);
    return kRows > 1 ? in_register(w) : w;
  };

  if constexpr (kProfile.is_desktop() && !kDepthwise && kRows == kTileRows) {
    constexpr Index kLongSum = 64;
    if (result.addend_count == 2 && factors.run_length >= kLongSum) {
      prefetch_residual<kRows, kVectors>(result, column, repeat);
    }
  }
  TileVec sums[kRows][kVectors];
  NNC_FOR_TILE(r, v) sums[r][v] = TileVec{};
  const auto add_term = [&](Index offset) __attribute__((always_inline)) {
    // The shorter side stays in registers while the longer one passes through.
    if constexpr (kRows >= kVectors && !kIsCramped) {
      TileVec row[kVectors];
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) row[v] = weight(v);
      NNC_FOR_TILE(r, v) {
        if constexpr (kTerms > 1) {
          accumulate(sums[r][v], row[v], activation(r, v, offset));
        } else {
          sums[r][v] = fma(row[v], activation(r, v, offset), sums[r][v]);
        }
      }
    } else {
      NNC_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const TileVec w = weight(v);
        NNC_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][v] = fma(w, activation(r, v, offset), sums[r][v]);
      }
    }
  };
  const auto prefetch_panels = [&](const Weight* from) __attribute__((always_inline)) {
    NNC_UNROLL
    for (int first = 0; first < kVectors * kTileLanes; first += kPanelWidth) {
      __builtin_prefetch(from + first / kPanelWidth * factors.panel_step);
    }
  };
  const Index start = repeat * factors.repeat_step + (kDepthwise ? column : 0);
  [[maybe_unused]] const Weight* ahead = weights + factors.ahead;
  for (Index run = 0; run < factors.runs; ++run) {
    Index offset = start + factors.run_offsets[run];
    std::size_t left = factors.run_length;
    do {
      if constexpr (kTerms > 1) {
        NNC_UNROLL
        for (int i = 0; i < kTerms; ++i, weights += kPanelWidth) add_term(offset + i);
        prefetch_panels(ahead);
        ahead += factors.ahead_step;
        offset += kTerms;
        keep_stepping(offset);
      } else {
        add_term(offset);
        if constexpr (!kDepthwise && kRows > 1 && !kIsCramped) {
          prefetch_panels(weights + kPrefetchWeights);
        }
        offset += factors.run_step;
        weights += factors.weight_step;
      }
    } while ((left -= kTerms) != 0);
  }
  store_tile(sums, result, column, repeat);
}

#undef NNC_FOR_TILE

template <Sharing kSharing, int kRows, int kVectors, int kTerms, class Weight>
NNC_NOINLINE void multiply_tiles(const TileFactors& factors, const Weight* weights,
                                 const TileResult& result, Index column, Index columns_left) {
  const Index repeats = kRows == kTileRows ? factors.repeats : 1;
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    multiply_tile<kSharing, kRows, kVectors, kTerms>(factors, weights, result, column, columns_left,
                                                     repeat);
  }
}

template <Sharing kSharing, int kRows, int kVectors, class Weight>
NNC_INLINE void multiply_columns(const TileFactors& factors, const Weight* weights,
                                 const TileResult& result, Index column, Index columns_left) {
  constexpr bool kIsFull = kRows == kTileRows && kVectors > 1;
  if constexpr (kLookaheadTerms > 1 && kSharing == Sharing::matrix && kIsFull) {
    if (factors.ahead_step != 0) {
      return multiply_tiles<kSharing, kRows, kVectors, kLookaheadTerms>(factors, weights, result,
                                                                        column, columns_left);
    }
  }
  multiply_tiles<kSharing, kRows, kVectors, 1>(factors, weights, result, column, columns_left);
}

// Covers the columns with the widest tiles, and what remains with ever narrower ones.
template <Sharing kSharing, int kRows, int kLimit = kTileColumns / kTileLanes, class Weight>
NNC_INLINE void sweep_columns(const TileFactors& factors, const Weight* weights,
                              const TileResult& result, Index column, Index columns) {
  constexpr int kVectors = tile_vectors(kRows, kLimit);
  constexpr Index kWidth = kVectors * kTileLanes;
  // Weights are padded, but a depthwise tile must not read activations past the last column.
  constexpr bool kMustBeFull = kSharing == Sharing::depthwise && kVectors > 1 && !kMasksAreFree;
  constexpr Index kFewestColumns = kMustBeFull ? kWidth : kWidth - kTileLanes + 1;
  // An odd width would leave a thin tile after it, so it serves only to finish the row.
  constexpr bool kOnlyFinishes = (kVectors & (kVectors - 1)) != 0;
  for (; columns - column >= kFewestColumns; column += kWidth) {
    if (kOnlyFinishes && columns - column > kWidth + kTileLanes) break;
    multiply_columns<kSharing, kRows, kVectors>(factors, weights, result, column, columns - column);
  }
  if constexpr (kVectors > 1) {
    sweep_columns<kSharing, kRows, kVectors - 1>(factors, weights, result, column, columns);
  }
}

template <Sharing kSharing, int kRows = 1, class Weight>
NNC_INLINE void sweep_rows(const TileFactors& factors, const Weight* weights,
                           const TileResult& result, Index columns) {
  if constexpr (kRows < kTileRows) {
    if (factors.rows != kRows) {
      return sweep_rows<kSharing, kRows + 1>(factors, weights, result, columns);
    }
  }
  sweep_columns<kSharing, kRows>(factors, weights, result, 0, columns);
}

// Multiplies the rows by the first `columns` columns of the panels at `weights`. The result must
// have room for a whole number of vectors.
template <Sharing kSharing, class Weight>
NNC_NOINLINE void multiply_rows(const TileFactors& factors, const Weight* weights,
                                const TileResult& result, Index columns) {
  sweep_rows<kSharing>(factors, weights, result, columns);
}

// Room on the stack for the sums of a tile's rows.
template <Index kColumns>
struct TileBuffer {
  TileBuffer() { point_at(0); }
  void point_at(Index column) {
    NNC_UNROLL
    for (int r = 0; r < kTileRows; ++r) result.out[r] = sums[r] + column;
  }

  alignas(kProfile.alignment) float sums[kTileRows][kColumns];
  TileResult result;
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_TILE_H_
