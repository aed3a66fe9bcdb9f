// Lists the rows of an integer product some at a time, across the lines of an image.
#ifndef NNC_KERNELS_ROW_CHUNK_H_
#define NNC_KERNELS_ROW_CHUNK_H_

#include "kernels/simd.h"
#include "kernels/sweep.h"

namespace nnc::kernels {
namespace {

constexpr int kMostTileRows = 8;

enum RowArray { kOfOut, kOfA, kOfZeros, kRowArrays };

// In each array that the sweep is over, a row lies at the chunk's start plus its own place.
class RowChunk {
 public:
  static constexpr Index kCapacity = 5 * kMostTileRows;

  NNC_INLINE explicit RowChunk(const Sweep& rows) : rows_(rows), line_(rows, 1) {}

  // The last row is repeated to the end of its tile.
  bool next() {
    if (!line_) return false;
    for (int i = 0; i < kRowArrays; ++i) starts[i] = line_[i] + taken_ * rows_.stride(0, i);
    // Along one line, the places are those of the chunk before.
    if (line_starts_ == kOneLine && rows_.extents[0] - taken_ >= kCapacity) {
      advance(kCapacity);
      return true;
    }
    line_starts_ = 0;
    for (count = 0; line_ && count < kCapacity;) take_from_line();
    line_starts_ |= ~std::uint64_t{0} << count;
    for (Index row = count; row % kMostTileRows != 0; ++row)
      places[kOfA][row] = places[kOfA][count - 1];
    return true;
  }

  // Between the activations of these rows, or zero if they are not in one line.
  Index step_of(Index first, int rows) const {
    const bool breaks = (line_starts_ >> (first + 1) & ((1U << (rows - 1)) - 1)) != 0;
    return breaks ? 0 : rows_.stride(0, kOfA);
  }

  // Each list is written a tile at a time, from any row on.
  alignas(IntVec) alignas(Index) Index places[kRowArrays][kCapacity + kMostTileRows];
  Index starts[kRowArrays];
  Index count = 0;

 private:
  using Places = Index __attribute__((vector_size(kMostTileRows * sizeof(Index))));
  static constexpr std::uint64_t kOneLine = ~std::uint64_t{0} << kCapacity | 1;

  NNC_INLINE void take_from_line() {
    const Index first = count, left = rows_.extents[0] - taken_;
    const Index rows = left < kCapacity - first ? left : kCapacity - first;
    NNC_UNROLL
    for (int i = 0; i < kRowArrays; ++i) {
      const Index step = rows_.stride(0, i);
      Places tile = Places{0, 1, 2, 3, 4, 5, 6, 7} * step + (line_[i] + taken_ * step - starts[i]);
      for (Index row = 0; row < rows; row += kMostTileRows, tile += kMostTileRows * step) {
        __builtin_memcpy(places[i] + first + row, &tile, sizeof tile);
      }
    }
    line_starts_ |= std::uint64_t{1} << first;
    count = first + rows;
    advance(rows);
  }

  NNC_INLINE void advance(Index rows) {
    taken_ += rows;
    if (taken_ < rows_.extents[0]) return;
    taken_ = 0;
    ++line_;
  }

  const Sweep& rows_;
  SweepCursor line_;
  Index taken_ = 0;                // of this line's rows
  std::uint64_t line_starts_ = 0;  // a bit for each row
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ROW_CHUNK_H_
