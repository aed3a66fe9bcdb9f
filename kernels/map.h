// The outer loops that all elementwise kernels share. A kernel supplies only a loop over flat
// arrays; operands that are strided, repeated or in short rows are staged for it, a block at a
// time.
#ifndef NNC_KERNELS_MAP_H_
#define NNC_KERNELS_MAP_H_

#include "kernels/functions.h"
#include "kernels/panel.h"
#include "kernels/simd.h"
#include "kernels/strided.h"
#include "kernels/sweep.h"

namespace nnc::kernels {
namespace {

// `out` may be an operand that has its layout.
struct MapArgs {
  Sweep sweep;  // over out and then each of `in`
  void* out;
  const void* in[kSweepArrays - 1];
  Index options[3];  // for the kernel to define
  double alpha;
  double beta;
  NNC_FIELDS(sweep, out, in, options, alpha, beta)
};

using FlatLoop = bool (*)(const MapArgs&, void* out, const void* const* in, Index n);

// The bytes in an element of each array, and zero for those that a kernel does not have.
struct ElementSizes {
  std::uint8_t of[kSweepArrays];
};

// A rectangle of elements.
struct MapBlock {
  Index columns;
  Index rows;
};

struct BlockStrides {
  Index column;
  Index row;
};

template <int kSize>
void copy_block(MapBlock block, char* to, BlockStrides to_strides, const char* from,
                BlockStrides from_strides) {
  // One element, repeated along a single row, is written many at a time.
  constexpr Index kChunk = 32 / kSize;
  if (block.rows == 1 && from_strides.column == 0 && to_strides.column == 1 &&
      block.columns >= kChunk) {
    char chunk[kChunk * kSize];
    for (Index i = 0; i < kChunk; ++i) __builtin_memcpy(chunk + i * kSize, from, kSize);
    for (Index i = 0; i < block.columns - kChunk; i += kChunk)
      __builtin_memcpy(to + i * kSize, chunk, sizeof chunk);
    __builtin_memcpy(to + (block.columns - kChunk) * kSize, chunk, sizeof chunk);
    return;
  }
  // The longer side is the inner loop.
  if (block.columns < block.rows) {
    block = {block.rows, block.columns};
    to_strides = {to_strides.row, to_strides.column};
    from_strides = {from_strides.row, from_strides.column};
  }
  for (Index row = 0; row < block.rows; ++row) {
    copy_strided<kSize>(to + row * to_strides.row * kSize, to_strides.column,
                        from + row * from_strides.row * kSize, from_strides.column, block.columns);
  }
}

inline auto block_copier(int size) {
  return size == 1   ? copy_block<1>
         : size == 2 ? copy_block<2>
         : size == 4 ? copy_block<4>
                     : copy_block<8>;
}

// One array as the flat loop sees it.
class StagedArray {
 public:
  static constexpr Index kCapacity = kProfile.scarce == Scarce::ram ? 64 : 256;

  void bind(const Sweep& sweep, int array, int size, bool spans_rows) {
    size_ = size;
    strides_ = {sweep.stride(0, array), sweep.stride(1, array)};
    flat_ = (strides_.column == 1 || sweep.extents[0] == 1) &&
            (!spans_rows || strides_.row == sweep.extents[0]);
  }

  Index byte_offset(Index plane, Index row, Index column) const {
    return (plane + row * strides_.row + column * strides_.column) * size_;
  }

  const void* read(const char* from, MapBlock block) {
    if (flat_) return from;
    // A scalar or a repeated row is staged only once.
    if (from != staged_from_ || block.rows * block.columns > staged_count_) {
      block_copier(size_)(block, buffer_, {1, block.columns}, from, strides_);
      staged_from_ = from;
      staged_count_ = block.rows * block.columns;
    }
    return buffer_;
  }

  void* begin_write(char* to) { return flat_ ? to : buffer_; }
  void end_write(char* to, MapBlock block) {
    if (!flat_) block_copier(size_)(block, to, strides_, buffer_, {1, block.columns});
  }

 private:
  alignas(kProfile.alignment) char buffer_[kCapacity * sizeof(double)];
  BlockStrides strides_;
  const char* staged_from_ = nullptr;
  Index staged_count_ = 0;
  int size_;
  bool flat_;
};

// Rows of fewer elements are staged several at a time.
constexpr Index kShortRow = 32;

// Stops, and returns false, when `loop` does.
[[maybe_unused]] NNC_NOINLINE bool map_flat(const MapArgs& args, ElementSizes sizes,
                                            FlatLoop loop) {
  const Sweep& sweep = args.sweep;
  const Index columns = sweep.extents[0];
  const Index rows = sweep.extents[1];
  if (columns <= 0) return true;
  int count = 0;
  bool contiguous = true;
  for (; count < kSweepArrays && sizes.of[count] != 0; ++count)
    contiguous &= sweep.stride(0, count) == 1;
  if (contiguous && sweep.rank == 2 && rows == 1) return loop(args, args.out, args.in, columns);

  const bool spans_rows = rows > 1 && columns < kShortRow;
  const MapBlock whole = spans_rows ? MapBlock{columns, StagedArray::kCapacity / columns}
                                    : MapBlock{contiguous ? columns : StagedArray::kCapacity, 1};
  StagedArray arrays[kSweepArrays];
  for (int i = 0; i < count; ++i) arrays[i].bind(sweep, i, sizes.of[i], spans_rows);
  for (SweepCursor plane(sweep, 2); plane; ++plane) {
    for (Index row = 0; row < rows; row += whole.rows) {
      for (Index column = 0; column < columns; column += whole.columns) {
        const MapBlock block{columns - column < whole.columns ? columns - column : whole.columns,
                             rows - row < whole.rows ? rows - row : whole.rows};
        const void* in[kSweepArrays - 1];
        for (int i = 1; i < count; ++i) {
          const char* base = static_cast<const char*>(args.in[i - 1]);
          in[i - 1] = arrays[i].read(base + arrays[i].byte_offset(plane[i], row, column), block);
        }
        char* out = static_cast<char*>(args.out) + arrays[0].byte_offset(plane[0], row, column);
        if (!loop(args, arrays[0].begin_write(out), in, block.rows * block.columns)) return false;
        arrays[0].end_write(out, block);
      }
    }
  }
  return true;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MAP_H_
