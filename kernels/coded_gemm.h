// Float products on weights in 8 or 4 bits: out = activation(a * weights + bias + residual).
//
// Some rows of `a` are staged side by side, and then meet every panel. coded_layout.h describes
// the panels, and coded_ways.h the arithmetic.
#ifndef NNC_KERNELS_CODED_GEMM_H_
#define NNC_KERNELS_CODED_GEMM_H_

#include "kernels/coded_block_ways.h"
#include "kernels/coded_cortex_m.h"
#include "kernels/coded_panels.h"
#include "kernels/gemm.h"

namespace nnc::kernels {
namespace {

struct CodedProduct {
  CodedLayout layout;
  float* staged;  // scratch: [staged_rows + 1][staged_row_size(depth)]
  Index staged_rows;
  NNC_FIELDS(layout, staged, staged_rows)
};

struct CodedGemmArgs {
  GemmArgs<std::uint32_t> product;
  CodedProduct coded;
  NNC_FIELDS(product, coded)
};

// One group's weights and bias.
struct CodedColumns {
  const std::uint32_t* panels;
  const float* bias;
  Index count;
};

struct CodedRow {
  float* out;
  const float* residual;
};

// Writes the sums of a row's columns from `column` to the last.
inline NNC_NOINLINE void finish_ragged(const Vec* totals, const CodedColumns& columns, CodedRow row,
                                       Index column) {
  for (; column < columns.count; column += kLanes) {
    const Index left = columns.count - column;
    Vec total = *totals++;
    if (columns.bias) total += load_up_to(columns.bias + column, left);
    if (row.residual) total += load_up_to(row.residual + column, left);
    store_up_to(row.out + column, total, left);
  }
}

// A lone row reads each weight once, as fast as memory delivers, and a panel is too short for the
// processor to see a pattern in it. So a tile asks for the next one's panels, in the order in which
// they lie, and at the rate at which it reads its own.
template <int kRows, int kVectors>
class ReadAhead {
 public:
  ReadAhead(const std::uint32_t* panels, Index panel_step) : next_(panels + kPanels * panel_step) {}

  NNC_INLINE void advance() {
    constexpr int kIntoSecondLevel = 2;
    NNC_UNROLL
    for (int i = 0; i < kPanels; ++i, next_ += kPanelWidth) {
      __builtin_prefetch(next_, 0, kIntoSecondLevel);
    }
  }

 private:
  static constexpr bool kPays = kRows == 1 && kProfile.scarce == Scarce::time;
  static constexpr int kPanels = kPays ? kVectors * kLanes / kPanelWidth : 0;

  const std::uint32_t* next_;
};

// Multiplies rows, as they are added, by one matrix.
template <class Way, int kBits>
class CodedRows {
 public:
  CodedRows(const CodedProduct& coded, const CodedColumns& columns)
      : coded_(coded),
        columns_(columns),
        size_(staged_row_size(coded.layout.depth)),
        panel_step_(coded.layout.rows() * kPanelWidth) {}

  float* spare_row() const { return coded_.staged + coded_.staged_rows * size_; }

  void add(const float* terms, const CodedRow& row) {
    Way::stage(terms, coded_.layout, coded_.staged + count_ * size_);
    rows_[count_++] = row;
  }
  bool is_full() const { return count_ == coded_.staged_rows; }

  // Writes the rows that were added, and forgets them.
  void multiply(const Activation& activation) {
    const Index columns = columns_.count;
    if (count_ == 1) {
      const Index wide = (columns + 2 * kLanes - 1) & -(kLoneVectors * kLanes);
      if (wide > 0) sweep<1, kLoneVectors>(0, 0, wide);
      if (wide < columns) sweep<1, 2>(0, wide, columns);
    } else {
      for (Index first = 0; first < columns; first += kSharedColumns) {
        multiply_rows(first, first + kSharedColumns < columns ? first + kSharedColumns : columns);
      }
    }
    for (Index row = 0; row < count_ && activation.fn != Fn::Identity; ++row) {
      activate(activation, rows_[row].out, rows_[row].out, columns);
    }
    count_ = 0;
  }

 private:
  // Their sums fill half the registers. A scalar processor needs more of its own for pointers.
  static constexpr int kFittingRows = kRegisters / 4 / Way::kAccumulators;
  static constexpr int kMostRows = kLanes == 1 || kFittingRows < 2 ? 2 : kFittingRows;
  // A lone row needs more sums in flight than two vectors give.
  static constexpr int kLoneVectors = kRegisters >= 16 ? 4 : 2;
  static constexpr int kParts = codes_in_word(kBits) / Way::kTerms;
  // Every row passes over these before the next are read, so that they stay in the cache.
  static constexpr Index kSharedColumns = 64;

  void multiply_rows(Index column, Index end) const {
    Index row = 0;
    for (; row + kMostRows <= count_; row += kMostRows) sweep<kMostRows, 2>(row, column, end);
    for (; row + 2 <= count_; row += 2) sweep<2, 2>(row, column, end);
    if (row < count_) sweep<1, 2>(row, column, end);
  }

#define NNC_FOR(i, count) NNC_UNROLL for (int i = 0; i < (count); ++i)

  template <int kRows, int kVectors>
  NNC_NOINLINE void sweep(Index first_row, Index column, Index end) const {
    CodedLayout layout = coded_.layout;
    layout.bits = kBits;
    const CodedColumns columns = columns_;
    const float* a = coded_.staged + first_row * size_;
    for (; column < end; column += kVectors * kLanes) {
      // Vectors of a panel past the last repeat the first.
      const std::uint32_t* lanes[kVectors] = {lanes_at(columns.panels, panel_step_, column)};
      NNC_UNROLL
      for (int v = 1; v < kVectors; ++v) {
        lanes[v] = lanes[v - 1] + kLanes;
        if (v * kLanes % kPanelWidth != 0) continue;
        const bool exists = column + v * kLanes < columns.count;
        lanes[v] = lanes[0] + (exists ? v * kLanes / kPanelWidth * panel_step_ : 0);
      }
      Vec totals[kRows][kVectors];
      multiply_tile(layout, a, lanes, totals);
      for (int r = 0; r < kRows; ++r) finish(totals[r], columns, rows_[first_row + r], column);
    }
  }

  template <int kRows, int kVectors>
  NNC_INLINE void multiply_tile(const CodedLayout& layout, const float* a,
                                const std::uint32_t* (&lanes)[kVectors],
                                Vec (&totals)[kRows][kVectors]) const {
    const Index size = size_, words = layout.code_rows();
    const Index block_words = layout.block / codes_in_word(kBits);
    NNC_FOR(r, kRows) NNC_FOR(v, kVectors) totals[r][v] = Vec{};
    ReadAhead<kRows, kVectors> ahead(lanes[0], panel_step_);
    for (Index block = 0, word = 0; word < words; ++block) {
      ahead.advance();  // for the row of scales
      UintVec zeros[kVectors];
      typename Way::Sum sums[kRows][kVectors];
      NNC_FOR(v, kVectors) zeros[v] = zeros_of(layout, lanes[v], block);
      NNC_FOR(r, kRows) NNC_FOR(v, kVectors) sums[r][v] = typename Way::Sum{};
      const Index end = word + block_words < words ? word + block_words : words;
      if constexpr (kSumsCodedRuns && kBits == 8 && Way::kIsRounded &&
                    kVectors * kLanes >= kPanelWidth) {
        word += start_with_runs(sums, a, size, lanes, word, (end - word) / kCodedRunWords);
        for (; word < end; ++word) add_word(sums, a, size, lanes, word, zeros);
      } else {
        do {
          ahead.advance();
          add_word(sums, a, size, lanes, word, zeros);
        } while (++word < end);
      }
      NNC_FOR(r, kRows) NNC_FOR(v, kVectors) {
        const Vec sum = Way::value(sums[r][v], zeros[v], a + r * size, size, block);
        totals[r][v] = fma(sum, scales_of(layout, lanes[v], block), totals[r][v]);
      }
    }
  }

  // Returns how many words it took.
  template <int kRows, int kVectors>
  static NNC_INLINE Index start_with_runs(typename Way::Sum (&sums)[kRows][kVectors],
                                          const float* a, Index size,
                                          const std::uint32_t* (&lanes)[kVectors], Index word,
                                          Index runs) {
    if (runs == 0) return 0;
    NNC_FOR(r, kRows) {
      const auto* steps = reinterpret_cast<const std::int16_t*>(a + r * size) + word * kWordBytes;
      for (int v = 0; v < kVectors; v += kPanelWidth / kLanes) {
        sum_coded_runs(steps, lanes[v] + word * kPanelWidth, runs, &sums[r][v]);
      }
    }
    return runs * kCodedRunWords;
  }

  template <int kRows, int kVectors>
  static NNC_INLINE void add_word(typename Way::Sum (&sums)[kRows][kVectors], const float* a,
                                  Index size, const std::uint32_t* (&lanes)[kVectors], Index word,
                                  const UintVec* zeros) {
    NNC_FOR(part, kParts) {
      decltype(Way::template weights<kBits>(zeros[0], 0, zeros[0])) weights[kVectors];
      NNC_FOR(v, kVectors) {
        weights[v] = Way::template weights<kBits>(panel_row(lanes[v], word), part, zeros[v]);
      }
      NNC_FOR(r, kRows) {
        const auto activations = Way::activations(a + r * size, size, word * kParts + part);
        NNC_FOR(v, kVectors) Way::add(sums[r][v], activations, weights[v]);
      }
    }
  }

  template <int kVectors>
  static NNC_INLINE void finish(const Vec (&totals)[kVectors], const CodedColumns& columns,
                                const CodedRow row, Index column) {
    if (columns.count - column < kVectors * kLanes)
      return finish_ragged(totals, columns, row, column);
    NNC_FOR(v, kVectors) {
      Vec total = totals[v];
      if (columns.bias) total += load(columns.bias + column + v * kLanes);
      if (row.residual) total += load(row.residual + column + v * kLanes);
      store(row.out + column + v * kLanes, total);
    }
  }

#undef NNC_FOR

  const CodedProduct& coded_;
  const CodedColumns columns_;
  const Index size_;  // of a staged row
  const Index panel_step_;
  Index count_ = 0;
  CodedRow rows_[kMostStagedRows];
};

// The terms of a row's sum, side by side: where they lie, or else in `spare`.
inline const float* adjacent_terms(const float* a, const ProductLoops& depth, float* spare) {
  const Index length = depth.extents[depth.rank - 1], step = depth.a[depth.rank - 1];
  if (depth.rank == 1 && step == 1) return a;
  ProductCursor run(depth, depth.rank - 1);
  const float* end = spare + trip_count(depth);
  for (float* to = spare; to != end; to += length, run.advance()) {
    const float* from = a + run.a;
    if (step == 1) {  // The spare row has room for what spills over.
      for (Index k = 0; k < length; k += kLanes) store(to + k, load_up_to(from + k, length - k));
    } else {
      for (Index k = 0; k < length; ++k) to[k] = from[k * step];
    }
  }
  return spare;
}

template <class Way, int kBits>
void multiply_coded_group(const GemmArgs<std::uint32_t>& args, const CodedProduct& coded,
                          Index group) {
  const ProductGroups& groups = args.groups;
  const float* bias = args.bias ? args.bias + group * groups.bias : nullptr;
  CodedRows<Way, kBits> rows(coded, {args.weights + group * groups.weights, bias, args.columns});
  ProductCursor row(args.rows, args.rows.rank);
  for (Index left = trip_count(args.rows); left > 0; --left, row.advance()) {
    const Index residual = group * groups.residual + row.residual;
    rows.add(adjacent_terms(args.a + group * groups.a + row.a, args.depth, rows.spare_row()),
             {args.out + group * groups.out + row.out,
              args.residual ? args.residual + residual : nullptr});
    if (rows.is_full() || left == 1) rows.multiply(args.activation);
  }
}

// `Activations` is Exact, Rounded or RoundedByBlock.
template <int kBits, class Activations>
void packed_coded_gemm(const CodedGemmArgs& args) {
  with_coded_way<kBits>(Activations{}, [&](auto way) {
    for (Index group = 0; group < args.product.groups.count; ++group) {
      multiply_coded_group<decltype(way), kBits>(args.product, args.coded, group);
    }
  });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_GEMM_H_
