// Exact products and convolutions of integers, with a requantizing epilogue.
//
// Activations are read where they lie, channels last. The tiles may read up to kIntegerOverread
// elements past a window, and the weights or the lanes that meet those count for nothing.
#ifndef NNC_KERNELS_INTEGER_PRODUCT_H_
#define NNC_KERNELS_INTEGER_PRODUCT_H_

#include "kernels/integer_steps.h"
#include "kernels/sweep.h"

namespace nnc::kernels {
namespace {

// out = offsets + a * (weights - weights_zero) in 32 bits, requantized if there are mantissas.
struct IntegerProductArgs {
  const void* a;
  const std::int8_t* weights;
  const std::int32_t *offsets, *mantissas, *shifts;  // one for each column
  void* out;
  Sweep rows;  // over a and out. Tiles run along its first loop
  Index depth[kIntegerDepthLoops], depth_strides[kIntegerDepthLoops];  // the outermost first
  Index groups, columns;
  Index group_strides[2];  // of a and out
  Index weight_steps[3];   // between groups, between panels, and between the rows of a panel
  Index flip;  // is xored into each byte of `a` that is read in words, to make it unsigned
  Index weights_zero;
  Narrowing narrowing;
  NNC_FIELDS(a, weights, offsets, mantissas, shifts, out, rows, depth, depth_strides, groups,
             columns, group_strides, weight_steps, flip, weights_zero, narrowing)
};

// Where the sums of a vector of columns go.
struct SumPlaces {
  Index first, step, rows;
  Index column, columns;  // among those of all groups, and how many are left in its own
};

NNC_INLINE IntVec by_column(const std::int32_t* values, Index column, Index columns) {
  return bit_cast<IntVec>(load_up_to(reinterpret_cast<const float*>(values) + column, columns));
}

template <class Out, bool kSigned>
NNC_NOINLINE void narrow_sums(const IntegerProductArgs& args, const UintVec* sums,
                              const SumPlaces& places) {
  const Index step = places.step, columns = places.columns;
  const IntVec mantissas =
      args.mantissas ? by_column(args.mantissas, places.column, columns) : splat_integer(1 << 30);
  const IntVec shifts =
      args.mantissas ? by_column(args.shifts, places.column, columns) : splat_integer(1);
  const Rescaler rescaler = args.narrowing.rescaler(mantissas, shifts);
  const IntVec low = splat_integer(args.narrowing.low), high = splat_integer(args.narrowing.high);
  Out* out = static_cast<Out*>(args.out) + places.first;
  for (Index row = 0, rows = places.rows; row < rows; ++row) {
    const IntVec result = rescaler.apply<kSigned>(bit_cast<IntVec>(sums[row]));
    store_integers(out + row * step, clamp_lanes(result, low, high), columns);
  }
}

NNC_INLINE void finish_sums(const IntegerProductArgs& args, const UintVec* sums,
                            const SumPlaces& places) {
  const Narrowing& to = args.narrowing;
  const auto narrow = to.bytes == 4      ? narrow_sums<std::int32_t, true>
                      : to.bytes == 2    ? narrow_sums<std::int16_t, true>
                      : to.low < to.zero ? narrow_sums<std::int8_t, true>
                                         : narrow_sums<std::int8_t, false>;
  narrow(args, sums, places);
}

// Some vectors of columns of one group, for all rows.
template <class Way, int kVectors>
class ColumnBlock {
  using Input = typename Way::Input;

 public:
  NNC_INLINE ColumnBlock(const IntegerProductArgs& args, Index group, Index first)
      : args_(args), first_(group * args.columns + first), columns_(args.columns - first) {
    a_ = static_cast<const Input*>(args.a) + group * args.group_strides[0] +
         first * Way::kColumnStride;
    out_ = group * args.group_strides[1] + first;
    for (int v = 0; v < kVectors; ++v) {
      const Index column = first + v * kLanes, left = columns_ - v * kLanes;
      weights_[v] = args.weights + group * args.weight_steps[0] +
                    column / kBytePanelWidth * args.weight_steps[1] +
                    column % kBytePanelWidth * Way::kLaneBytes;
      offsets_[v] = args.offsets
                        ? bit_cast<UintVec>(by_column(args.offsets, first_ + v * kLanes, left))
                        : UintVec{};
    }
  }

  void run() {
    const Index line = args_.rows.extents[0];
    const Index a_step = args_.rows.stride(0, 0), out_step = args_.rows.stride(0, 1);
    for (SweepCursor at(args_.rows, 1); at; ++at) {
      for (Index row = 0; row < line;) {
        const Index rows = line - row < kRowsAtOnce + kRows ? line - row : kRowsAtOnce;
        sum_rows(a_ + at[0] + row * a_step, a_step, rows);
        finish(out_ + at[1] + row * out_step, out_step, rows);
        row += rows;
      }
    }
  }

 private:
  static constexpr int kRows = kVectors == 1 ? 8 : 4;
  static constexpr Index kRowsAtOnce = 64 / kVectors;

  NNC_INLINE void sum_rows(const Input* a, Index step, Index rows) {
    Index row = 0;
    for (; row + kRows <= rows; row += kRows) sum_tile<kRows>(a, step, row);
    // A tile that overlaps the one before costs less than several single rows.
    if (row > 0 && rows - row > kRows / 4) return sum_tile<kRows>(a, step, rows - kRows);
    for (; row < rows; ++row) sum_tile<1>(a, step, row);
  }

  template <int kCount>
  NNC_NOINLINE void sum_tile(const Input* a, Index step, Index first_row) {
    const Index *depth = args_.depth, *strides = args_.depth_strides;
    const UintVec flip = opaque(UintVec{} + static_cast<std::uint32_t>(args_.flip) * 0x01010101);
    const Way way{{flip, static_cast<std::int16_t>(args_.weights_zero)}};
    UintVec sums[kCount][kVectors];
    NNC_UNROLL
    for (int i = 0; i < kCount * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = offsets_[i % kVectors];
    a += first_row * step;
    Index weight = 0;
    for (Index outer = 0; outer < depth[0]; ++outer) {
      for (Index middle = 0; middle < depth[1]; ++middle) {
        const Input* taps = a + outer * strides[0] + middle * strides[1];
        for (Index left = depth[2]; left > 0; --left, taps += strides[2]) {
          typename Way::Weights weights[kVectors];
          NNC_UNROLL
          for (int v = 0; v < kVectors; ++v) weights[v] = way.load(weights_[v] + weight);
          NNC_UNROLL
          for (int i = 0; i < kCount * kVectors; ++i) {
            const int r = i / kVectors, v = i % kVectors;
            const Input* x = taps + r * step + v * kLanes * Way::kColumnStride;
            sums[r][v] = way.add(sums[r][v], x, weights[v]);
          }
          weight += args_.weight_steps[2];
        }
      }
    }
    NNC_UNROLL
    for (int i = 0; i < kCount * kVectors; ++i) {
      sums_[i % kVectors][first_row + i / kVectors] = sums[i / kVectors][i % kVectors];
    }
  }

  NNC_INLINE void finish(Index out, Index step, Index rows) {
    for (int v = 0; v < kVectors; ++v) {
      const Index column = v * kLanes;
      finish_sums(args_, sums_[v], {out + column, step, rows, first_ + column, columns_ - column});
    }
  }

  const IntegerProductArgs& args_;
  const Index first_;    // among the columns of all groups
  const Index columns_;  // from the first on
  const Input* a_;
  Index out_;
  const std::int8_t* weights_[kVectors];
  UintVec offsets_[kVectors];
  UintVec sums_[kVectors][kRowsAtOnce + kRows];
};

template <class Way, int kVectors>
NNC_NOINLINE void multiply_integer_block(const IntegerProductArgs& args, Index group, Index first) {
  ColumnBlock<Way, kVectors>(args, group, first).run();
}

// Covers the columns with the widest blocks, and what remains with ever narrower ones.
template <class Way, int kVectors = kRegisters / 8>
void multiply_columns(const IntegerProductArgs& args, Index group, Index first) {
  for (; args.columns - first > (kVectors - 1) * kLanes; first += kVectors * kLanes) {
    multiply_integer_block<Way, kVectors>(args, group, first);
  }
  if constexpr (kVectors > 1) multiply_columns<Way, kVectors / 2>(args, group, first);
}

template <class Way>
void multiply_groups(const IntegerProductArgs& args) {
  for (Index group = 0; group < args.groups; ++group) multiply_columns<Way>(args, group, 0);
}

// Of bytes or of int16.
template <class Input>
void integer_product(const IntegerProductArgs& args) {
#ifdef NNC_MIXED_DOT
  if constexpr (sizeof(Input) == 1) {
    if (NNC_MIXED_DOT && args.weights_zero == 0) return multiply_groups<ByQuads>(args);
  }
  if (kHasPairDot && NNC_MIXED_DOT) return multiply_groups<ByPairs<Input, kHasPairDot>>(args);
#endif
  multiply_groups<ByPairs<Input, false>>(args);
}

template <class Input>
void integer_depthwise(const IntegerProductArgs& args) {
#ifdef NNC_MIXED_DOT
  if (kHasPairDot && NNC_MIXED_DOT) return multiply_groups<ByChannels<Input, kHasPairDot>>(args);
#endif
  multiply_groups<ByChannels<Input, false>>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_PRODUCT_H_
