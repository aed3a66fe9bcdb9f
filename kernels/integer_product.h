// Exact products and convolutions of integers.
//
// Activations are read where they lie, channels last. The tiles may read up to kIntegerOverread
// elements past a window, and the weights or the lanes that meet those count for nothing.
//
// The tiles multiply the integers as they are. The activations' zero point is then taken off with
// the sums of the columns, and the weights' with the sums of the windows.
#ifndef NNC_KERNELS_INTEGER_PRODUCT_H_
#define NNC_KERNELS_INTEGER_PRODUCT_H_

#include "kernels/integer_epilogue.h"
#include "kernels/integer_lone_row.h"
#include "kernels/integer_tiles.h"
#include "kernels/row_chunk.h"

namespace nnc::kernels {
namespace {

// out = epilogue((a - a_zero - row_zeros) * (weights - weights_zero)), in 32 bits.
struct IntegerProductArgs {
  void* out;
  const void* a;
  const std::int32_t* row_zeros;  // may be null
  const std::int8_t* panels;
  const std::int32_t* weights_zero;  // for each column of each group, or null
  const std::int8_t* ones;           // with those: a panel whose weights are all 1
  Sweep rows;                        // over the first three
  SumWords words;
  Index groups, columns;
  Index group_strides[3];
  Index panel_steps[2];  // between groups, and between the panels of one
  Index a_is_signed, a_zero;
  SumEpilogue epilogue;
  NNC_FIELDS(out, a, row_zeros, panels, weights_zero, ones, rows, words, groups, columns,
             group_strides, panel_steps, a_is_signed, a_zero, epilogue)
};

template <class Tiles, class Way>
class GroupProduct {
 public:
  NNC_INLINE GroupProduct(const IntegerProductArgs& args, Index group)
      : args_(args), group_(group), finish_(finisher_for(args.epilogue)), rows_(args.rows) {
    zero_ = static_cast<std::uint32_t>(args.a_zero + way_.read_as(args.a_is_signed));
  }

  void run() {
    while (rows_.next()) multiply_columns<Tiles::kMostVectors>(0);
  }

 private:
  static constexpr Index kHeldSums = 2 * RowChunk::kCapacity;

  // Covers the columns with the widest blocks, and what remains with ever narrower ones.
  template <int kVectors>
  NNC_INLINE void multiply_columns(Index first) {
    for (; args_.columns - first > (kVectors - 1) * kLanes; first += kVectors * kLanes) {
      if (args_.weights_zero && (first == 0 || Tiles::kIsDepthwise)) {
        sum_rows<1>(args_.ones, nullptr, first, 0, rows_.count, window_sums_);
      }
      multiply_block<kVectors>(first);
    }
    if constexpr (kVectors > 1) multiply_columns<kVectors / 2>(first);
  }

  template <int kVectors>
  NNC_INLINE void multiply_block(Index first) {
    constexpr Index kRows = kHeldSums / kVectors;
    const std::int8_t* weights =
        args_.panels + group_ * args_.panel_steps[0] +
        vector_offset(static_cast<int>(first / kLanes), args_.panel_steps[1]);
    for (Index row = 0; row < rows_.count; row += kRows) {
      const Index rows = rows_.count - row < kRows ? rows_.count - row : kRows;
      sum_rows<kVectors>(weights, args_.epilogue.offsets, first, row, rows, sums_);
      for (int v = 0; v < kVectors; ++v) finish(first + v * kLanes, row, rows, sums_ + v * kRows);
    }
  }

  NNC_INLINE Index start_in(RowArray array) const {
    return group_ * args_.group_strides[array] + rows_.starts[array];
  }

  NNC_INLINE Columns columns_from(Index first) const {
    return {group_ * args_.columns + first, args_.columns - first};
  }

  template <int kRows, int kVectors>
  NNC_INLINE void sum_tile(const TileOperands<Way>& in, const UintVec (&initial)[kVectors],
                           Index row, UintVec* to) const {
    UintVec sums[kRows][kVectors];
    NNC_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = initial[i % kVectors];
    Tiles::add(sums, in, rows_.places[kOfA] + row, rows_.step_of(row, kRows));
    NNC_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      to[i % kVectors * (kHeldSums / kVectors) + i / kVectors] = sums[i / kVectors][i % kVectors];
    }
  }

  // Of the activations less their zero points, times the weights as they are.
  template <int kVectors>
  NNC_NOINLINE void sum_rows(const std::int8_t* weights, const std::int32_t* offsets, Index first,
                             Index first_row, Index rows, UintVec* to) const {
    constexpr int kFitting = kRegisters / 2 / kVectors;
    constexpr int kRows = kFitting < Tiles::kMostRows ? kFitting : Tiles::kMostRows;
    constexpr Index kVectorStep = kHeldSums / kVectors;
    const auto* a = static_cast<const typename Way::Input*>(args_.a) + start_in(kOfA) +
                    (Tiles::kIsDepthwise ? first : 0);
    const TileOperands<Way> in{way_, args_.words, a, weights, args_.panel_steps[1]};
    const std::int8_t* last_row = weights + in.words.count * kPanelRowBytes;
    UintVec column_sums[kVectors], initial[kVectors];
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      column_sums[v] = load_words(last_row + vector_offset(v, in.panel_step));
      initial[v] =
          bit_cast<UintVec>(columns_from(first + v * kLanes).of(offsets)) - column_sums[v] * zero_;
    }
    Index row = 0;
    // A tile that is partly repeats costs less than several single rows.
    for (; rows - row > kRows / 4; row += kRows)
      sum_tile<kRows>(in, initial, first_row + row, to + row);
    for (; row < rows; ++row) sum_tile<1>(in, initial, first_row + row, to + row);

    if (!args_.row_zeros) return;
    const std::int32_t* zeros = args_.row_zeros + start_in(kOfZeros);
    for (row = 0; row < rows; ++row) {
      const auto zero = static_cast<std::uint32_t>(zeros[rows_.places[kOfZeros][first_row + row]]);
      for (int v = 0; v < kVectors; ++v) to[v * kVectorStep + row] -= column_sums[v] * zero;
    }
  }

  NNC_INLINE void finish(Index first, Index first_row, Index rows, UintVec* sums) const {
    const Columns columns = columns_from(first);
    if (args_.weights_zero) {
      const auto zero = bit_cast<UintVec>(columns.of(args_.weights_zero));
      for (Index row = 0; row < rows; ++row) sums[row] -= zero * window_sums_[first_row + row];
    }
    finish_(args_.epilogue, columns, sums,
            {args_.out, start_in(kOfOut) + first, rows_.places[kOfOut] + first_row, rows});
  }

  const IntegerProductArgs& args_;
  const Index group_;
  const FinishSums finish_;
  Way way_{};
  std::uint32_t zero_;  // of the activations as the way takes them
  RowChunk rows_;
  UintVec sums_[kHeldSums];
  UintVec window_sums_[RowChunk::kCapacity];
};

template <class Tiles, class Way>
NNC_NOINLINE void multiply_groups(const IntegerProductArgs& args, const Way&) {
  for (Index group = 0; group < args.groups; ++group) GroupProduct<Tiles, Way>(args, group).run();
}

template <class Way>
NNC_INLINE void multiply_dense_groups(const IntegerProductArgs& args, const Way& way) {
  multiply_groups<DenseTiles>(args, way);
}

#ifdef NNC_SIMD_AVX2
NNC_INLINE void multiply_dense_groups(const IntegerProductArgs& args, const BytePairs& way) {
  if (args.rows.size() == 1) return multiply_groups<LoneRowTiles>(args, ByteNibbles{});
  multiply_groups<DenseTiles>(args, way);
}
#endif

// Of std::uint8_t, for bytes of either kind, or of std::int16_t.
template <class Input>
void integer_product(const IntegerProductArgs& args) {
  with_way_for<Input>([&](const auto& way) { multiply_dense_groups(args, way); });
}

template <class Input>
void integer_depthwise(const IntegerProductArgs& args) {
  with_way_for<Input>([&](const auto& way) { multiply_groups<DepthwiseTiles>(args, way); });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_PRODUCT_H_
