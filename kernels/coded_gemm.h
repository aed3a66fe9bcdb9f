// Float products on weights in 8 or 4 bits: out = activation(a * weights + bias + residual).
//
// Some rows of `a` are staged side by side, and then meet every panel. coded_layout.h describes
// the panels, and coded_ways.h the arithmetic.
#ifndef NNC_KERNELS_CODED_GEMM_H_
#define NNC_KERNELS_CODED_GEMM_H_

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
    for (Index column = 0; column < columns_.count;) {
      // A lone row needs more sums in flight than two vectors give.
      if (count_ == 1 && columns_.count - column > 2 * kLanes) {
        multiply_tile<1, 4>(0, column);
        column += 4 * kLanes;
        continue;
      }
      Index row = 0;
      for (; row + kMostRows <= count_; row += kMostRows) multiply_tile<kMostRows, 2>(row, column);
      for (; row + 2 <= count_; row += 2) multiply_tile<2, 2>(row, column);
      if (row < count_) multiply_tile<1, 2>(row, column);
      column += 2 * kLanes;
    }
    for (Index row = 0; row < count_ && activation.fn != Fn::Identity; ++row) {
      activate(activation, rows_[row].out, rows_[row].out, columns_.count);
    }
    count_ = 0;
  }

 private:
  // Their sums fill half the registers. A scalar processor needs more of its own for pointers.
  static constexpr int kFittingRows = kRegisters / 4 / Way::kAccumulators;
  static constexpr int kMostRows = kLanes == 1 || kFittingRows < 2 ? 2 : kFittingRows;
  static constexpr int kParts = codes_in_word(kBits) / Way::kTerms;

#define NNC_FOR(i, count) NNC_UNROLL for (int i = 0; i < (count); ++i)

  template <int kRows, int kVectors>
  NNC_NOINLINE void multiply_tile(Index first_row, Index column) const {
    const CodedLayout& layout = coded_.layout;
    const Index size = size_, words = layout.code_rows();
    const Index block_words = layout.block / codes_in_word(kBits);
    const float* a = coded_.staged + first_row * size;
    const std::uint32_t* lanes[kVectors];  // vectors past the last column repeat the first
    NNC_FOR(v, kVectors) {
      const Index first = column + v * kLanes < columns_.count ? column + v * kLanes : column;
      lanes[v] = lanes_at(columns_.panels, panel_step_, first);
    }

    Vec totals[kRows * kVectors];
    NNC_FOR(i, kRows * kVectors) totals[i] = Vec{};
    for (Index block = 0, word = 0; word < words; ++block) {
      UintVec zeros[kVectors];
      typename Way::Sum sums[kRows][kVectors];
      NNC_FOR(v, kVectors) zeros[v] = zeros_of(layout, lanes[v], block);
      NNC_FOR(r, kRows) NNC_FOR(v, kVectors) sums[r][v] = typename Way::Sum{};
      const Index end = word + block_words < words ? word + block_words : words;
      do {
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
      } while (++word < end);
      NNC_FOR(r, kRows) NNC_FOR(v, kVectors) {
        const Vec sum = Way::value(sums[r][v], zeros[v], a + r * size, size, block);
        Vec& total = totals[r * kVectors + v];
        total = fma(sum, scales_of(layout, lanes[v], block), total);
      }
    }
    finish(totals, rows_ + first_row, kRows, column, kVectors);
  }

#undef NNC_FOR

  NNC_NOINLINE void finish(const Vec* totals, const CodedRow* rows, Index count, Index column,
                           Index vectors) const {
    const Index columns = columns_.count;
    for (Index v = 0; v < vectors && column < columns; ++v, column += kLanes) {
      const Index left = columns - column;
      const Vec bias = columns_.bias ? load_up_to(columns_.bias + column, left) : Vec{};
      for (Index r = 0; r < count; ++r) {
        Vec total = totals[r * vectors + v] + bias;
        if (rows[r].residual) total += load_up_to(rows[r].residual + column, left);
        store_up_to(rows[r].out + column, total, left);
      }
    }
  }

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

// `Activations` is Exact or Rounded.
template <int kBits, class Activations>
void packed_coded_gemm(const CodedGemmArgs& args) {
  with_coded_way(Activations{}, [&](auto way) {
    for (Index group = 0; group < args.product.groups.count; ++group) {
      multiply_coded_group<decltype(way), kBits>(args.product, args.coded, group);
    }
  });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_GEMM_H_
