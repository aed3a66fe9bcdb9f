// Exact products and convolutions of integers on microcontrollers: little stack, no padded copies
// of rows, and weights that are read in order from flash. kernels/micro_layout.h describes those.
//
// Rows go a block at a time through every panel, and a way of summing does the arithmetic.
#ifndef NNC_KERNELS_MICRO_PRODUCT_H_
#define NNC_KERNELS_MICRO_PRODUCT_H_

#include "kernels/micro_depthwise.h"
#include "kernels/micro_dsp.h"
#include "kernels/micro_epilogue.h"
#include "kernels/micro_helium.h"

namespace nnc::kernels {
namespace {

// A zero point that the offsets could not take: a column's factor times a row's comes off each sum.
struct ZeroTerm {
  const std::int32_t* columns;  // as the offsets, or null
  std::int32_t* rows;           // room for a block's
  NNC_FIELDS(columns, rows)
};

// out = epilogue(a * weights - zero terms), in 32 bits. The offsets fill whole panels.
struct MicroProductArgs {
  const void* a;
  void* out;
  const void* weights;
  std::int32_t* sums;  // room for a block of rows of one panel, or kMicroRowColumns
  void* staged;        // room for a block's windows, if the way copies them
  // The groups and then the rows, the outermost first.
  Index extents[1 + kMicroLoops], a_strides[1 + kMicroLoops], out_strides[1 + kMicroLoops];
  MicroWindow window;
  Index columns, block_rows;
  Index panel_step;         // in weights, or zero if they are all the same
  Index shares_multiplier;  // then the epilogue's other arrays repeat it, up to kMicroRowColumns
                            // times
  SumEpilogue epilogue;
  const std::int8_t* shifts;  // in place of the epilogue's

  // The weights' zero points meet the sums of the windows, which a panel of ones gives.
  ZeroTerm weights_zero;
  const void* ones;
  // Zero points that come with each row meet the sums of the columns.
  ZeroTerm row_zero;
  const std::int32_t* row_zeros;
  Index zero_strides[1 + kMicroLoops];
  NNC_FIELDS(a, out, weights, sums, staged, extents, a_strides, out_strides, window, columns,
             block_rows, panel_step, shares_multiplier, epilogue, shifts, weights_zero, ones,
             row_zero, row_zeros, zero_strides)
};

template <Index kWidth>
NNC_INLINE void subtract_term(const ZeroTerm& term, Index first, Index rows, std::int32_t* sums) {
  std::uint32_t factors[kWidth];
  NNC_UNROLL
  for (Index i = 0; i < kWidth; ++i) factors[i] = term.columns[first + i];
  for (const std::int32_t *row = term.rows, *end = row + rows; row != end; ++row, sums += kWidth) {
    const std::uint32_t factor = *row;
    NNC_UNROLL
    for (Index i = 0; i < kWidth; ++i)
      sums[i] = static_cast<std::int32_t>(sums[i] - factors[i] * factor);
  }
}

template <class Way>
class MicroProduct {
  using Input = typename Way::Input;
  using Weight = typename Way::Weight;
  static constexpr Index kColumns = Way::kColumns;
  static constexpr bool kTakesWeightsZero = sizeof(Weight) == 1;  // wider ones are without it

 public:
  NNC_INLINE MicroProduct(const MicroProductArgs& args, FinishBlock finish)
      : args_(args), way_(args.window, args.staged, args.panel_step), finish_(finish) {}

  NNC_INLINE void run() {
    for (group_ = 0; group_ < args_.extents[0]; ++group_) {
      for (Index outer = 0; outer < args_.extents[1]; ++outer) {
        for (Index line = 0; line < args_.extents[2]; ++line) add_line(outer, line);
      }
      if (count_ > 0) multiply_block();
    }
  }

 private:
  NNC_INLINE void add_line(Index outer, Index line) {
    const auto start = [&](const Index* strides) {
      return group_ * strides[0] + outer * strides[1] + line * strides[2];
    };
    Index a = start(args_.a_strides), out = start(args_.out_strides);
    for (Index row = 0; row < args_.extents[3]; ++row) {
      if (args_.row_zeros) {
        const Index* strides = args_.zero_strides;
        args_.row_zero.rows[count_] = args_.row_zeros[start(strides) + row * strides[3]];
      }
      rows_[count_] = static_cast<const Input*>(args_.a) + a;
      places_[count_] = out;
      a += args_.a_strides[3];
      out += args_.out_strides[3];
      if (++count_ == args_.block_rows) multiply_block();
    }
  }

  NNC_NOINLINE void multiply_block() {
    const MicroProductArgs& args = args_;
    way_.stage(rows_, count_);
    if (kTakesWeightsZero && args.ones) sum_windows();
    const Index panels = (args.columns + kColumns - 1) / kColumns;
    const Weight* weights = static_cast<const Weight*>(args.weights);
    MicroBlock<Input, Weight> block{rows_,
                                    weights + group_ * panels * args.panel_step,
                                    args.epilogue.offsets + group_ * panels * kColumns,
                                    args.sums,
                                    count_,
                                    0};
    BlockResults results{args.epilogue, args.shifts, args.sums, kColumns, args.out,
                         places_,       count_,      0,         0,        kColumns};
    // The panels of a single row lie side by side, and share the cost of a call to finish them.
    const Index span = count_ == 1 ? kMicroRowColumns : kColumns;
    const Index multiplier_step = args.shares_multiplier ? 0 : span;
    if (multiplier_step != 0) results.multiplier = group_ * args.columns;
    const bool has_zero_terms = args.ones || args.row_zeros;
    for (Index left = args.columns; left > 0; left -= span) {
      results.columns = left < span ? left : span;
      block.sums = args.sums;
      const Index end = block.column + results.columns;
      do {
        way_.sum(block);
        if (has_zero_terms) subtract_zero_terms(block);
        block.weights += args.panel_step;
        block.starts += kColumns;
        block.sums += kColumns;
      } while ((block.column += kColumns) < end);
      finish_(results);
      results.column = end;
      results.multiplier += multiplier_step;
    }
    count_ = 0;
  }

  NNC_NOINLINE void sum_windows() {
    static constexpr std::int32_t kZeros[kColumns] = {};
    way_.sum({rows_, static_cast<const Weight*>(args_.ones), kZeros, args_.sums, count_, 0});
    for (Index row = 0; row < count_; ++row) {
      args_.weights_zero.rows[row] = args_.sums[row * kColumns];
    }
  }

  NNC_NOINLINE void subtract_zero_terms(const MicroBlock<Input, Weight>& block) const {
    const Index first = block.starts - args_.epilogue.offsets;
    if (kTakesWeightsZero && args_.ones)
      subtract_term<kColumns>(args_.weights_zero, first, count_, block.sums);
    if (args_.row_zeros) subtract_term<kColumns>(args_.row_zero, first, count_, block.sums);
  }

  const MicroProductArgs& args_;
  Way way_;
  const FinishBlock finish_;
  Index group_ = 0;
  Index count_ = 0;  // of the rows that are listed
  const Input* rows_[kMicroBlockRows];
  Index places_[kMicroBlockRows];
};

template <class Way>
NNC_NOINLINE void multiply_in_blocks(const MicroProductArgs& args, FinishBlock finish) {
  MicroProduct<Way>(args, finish).run();
}

// `Way` is a DspProducts, a HeliumProducts or a ChannelProducts, and `Results` is from
// micro_epilogue.h.
template <class Way, class Results>
void micro_product(const MicroProductArgs& args) {
  multiply_in_blocks<Way>(args, Results::template finisher<Way::kColumns>(args.epilogue));
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_PRODUCT_H_
