// Products of 8-bit matrices with zero points, exact in 32 bits.
//
// The tiles multiply the bytes as they are, made unsigned. Zero points are applied afterwards, from
// the sums of the rows and columns.
#ifndef NNC_KERNELS_INTEGER_GEMM_H_
#define NNC_KERNELS_INTEGER_GEMM_H_

#include "kernels/activation.h"
#include "kernels/byte_products.h"
#include "kernels/integer_layout.h"

namespace nnc::kernels {
namespace {

constexpr std::uint32_t kSignedByteOffset = 128;

NNC_INLINE Index round_up_to(Index value, Index multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

struct PackBytesArgs {
  const std::uint8_t* weights;
  std::uint32_t* packed;
  Index groups, depth, columns;
  Index strides[3];
  Index is_signed;
  NNC_FIELDS(weights, packed, groups, depth, columns, strides, is_signed)
};

inline void pack_bytes(const PackBytesArgs& args) {
  const std::uint32_t flip = args.is_signed ? kSignedByteOffset : 0;
  const Index padded_columns = round_up_to(args.columns, kBytePanelsPerTile * kBytePanelWidth);
  std::uint32_t* row = args.packed;
  for (Index group = 0; group < args.groups; ++group) {
    for (Index first = 0; first < padded_columns; first += kBytePanelWidth) {
      const Index width =
          args.columns - first < kBytePanelWidth ? args.columns - first : kBytePanelWidth;
      std::uint32_t sums[kBytePanelWidth] = {};
      for (Index k = 0; k < args.depth; row += kBytePanelWidth) {
        std::uint32_t words[kBytePanelWidth] = {};
        for (Index byte = 0; byte < kBytesPerWord && k < args.depth; ++byte, ++k) {
          const Index start =
              group * args.strides[0] + k * args.strides[1] + first * args.strides[2];
          const auto add = [&](Index i, std::uint32_t weight) {
            words[i] |= weight << static_cast<int>(8 * byte);
            sums[i] += weight;
          };
          if (width == kBytePanelWidth && args.strides[2] == 1) {  // which the compiler vectorizes
            for (Index i = 0; i < kBytePanelWidth; ++i) add(i, args.weights[start + i] ^ flip);
          } else {
            for (Index i = 0; i < width; ++i) {
              add(i, args.weights[start + i * args.strides[2]] ^ flip);
            }
          }
        }
        __builtin_memcpy(row, words, sizeof words);
      }
      __builtin_memcpy(row, sums, sizeof sums);
      row += kBytePanelWidth;
    }
  }
}

// out = (a - a_zero) * (weights - weights_zero) + offset, in int32. With a scale it is float32
// instead: activation(that * scale + bias).
struct IntegerGemmArgs {
  const std::uint8_t* a;  // [groups, rows, depth], with the depth adjacent
  const std::uint32_t* packed;
  const std::int32_t* a_zero;  // [groups, rows]
  // Each is a dense [groups, columns], and may be null.
  const std::int32_t* weights_zero;
  const std::int32_t* offset;
  const float* scale;
  const float* bias;
  void* out;  // a dense [groups, rows, columns]
  std::uint32_t* staged;
  Index groups, rows, depth, columns;
  Index a_strides[2], a_zero_strides[2];
  Index a_is_signed, weights_are_signed;
  Activation activation;
  NNC_FIELDS(a, packed, a_zero, weights_zero, offset, scale, bias, out, staged, groups, rows, depth,
             columns, a_strides, a_zero_strides, a_is_signed, weights_are_signed, activation)
};

template <class Products>
class IntegerGemm {
 public:
  explicit IntegerGemm(const IntegerGemmArgs& args)
      : args_(args),
        words_((args.depth + kBytesPerWord - 1) / kBytesPerWord),
        run_(round_up_to(words_, kStagedWordAlignment)),
        panel_step_((words_ + 1) * kBytePanelWidth) {}

  void run() {
    for (group_ = 0; group_ < args_.groups; ++group_) {
      for (first_row_ = 0; first_row_ < args_.rows; first_row_ += kStagedByteRows) {
        const Index left = args_.rows - first_row_;
        multiply_block(left < kStagedByteRows ? left : kStagedByteRows);
      }
    }
  }

 private:
  static constexpr int kVectors = 2;
  static constexpr int kRows = 6;

  // What the results of some columns need besides their sums.
  struct Columns {
    const std::uint32_t* weights;
    Index first, count;
    UintVec zero[kVectors], centered_sum[kVectors], offset[kVectors];
    Vec scale[kVectors], bias[kVectors];
  };

  static NNC_INLINE UintVec load_words(const void* from) {
    UintVec words;
    __builtin_memcpy(&words, from, sizeof words);
    return words;
  }

  // From a tile's first vector of weights to its second.
  Index vector_step() const { return kLanes == kBytePanelWidth ? panel_step_ : kLanes; }
  float* out_row(Index row) const {
    return static_cast<float*>(args_.out) +
           (group_ * args_.rows + first_row_ + row) * args_.columns;
  }

  void multiply_block(Index rows) {
    for (Index row = 0; row < rows; ++row) stage(row);
    for (Index first = 0; first < args_.columns; first += kVectors * kLanes) {
      const Columns columns = columns_from(first);
      Index row = 0;
      for (; row + kRows <= rows; row += kRows) multiply_tile<kRows>(row, columns);
      for (; row + 2 <= rows; row += 2) multiply_tile<2>(row, columns);
      if (row < rows) multiply_tile<1>(row, columns);
    }
    if (args_.scale) activate(args_.activation, out_row(0), out_row(0), rows * args_.columns);
  }

  // Writes a row's share for each pass, and notes its sum and zero point.
  void stage(Index row) {
    constexpr std::uint32_t kEachByte = 0x01010101;
    constexpr Index kVectorBytes = sizeof(UintVec);
    const std::uint32_t flip = args_.a_is_signed ? kSignedByteOffset : 0;
    const std::uint8_t* a =
        args_.a + group_ * args_.a_strides[0] + (first_row_ + row) * args_.a_strides[1];
    std::uint32_t* staged = args_.staged + row * 2 * run_;
    UintVec sums{};
    for (Index k = 0; k < args_.depth; k += kVectorBytes, staged += kLanes) {
      std::uint8_t tail[kVectorBytes];
      const bool is_tail = args_.depth - k < kVectorBytes;
      if (is_tail) {
        __builtin_memset(tail, static_cast<int>(flip), sizeof tail);
        __builtin_memcpy(tail, a + k, args_.depth - k);
      }
      const UintVec bytes = load_words(is_tail ? tail : a + k) ^ flip * kEachByte;
      const UintVec pairs = alternate_bytes<0>(bytes) + alternate_bytes<1>(bytes);
      sums += (pairs & 0xffff) + (pairs >> 16);
      const UintVec first = Products::template share<0>(bytes ^ Products::kOffset * kEachByte);
      const UintVec second = Products::template share<1>(bytes);
      __builtin_memcpy(staged, &first, sizeof first);
      if (Products::kPasses == 2) __builtin_memcpy(staged + run_, &second, sizeof second);
    }
    row_sums_[row] = -Products::kOffset * static_cast<std::uint32_t>(args_.depth);
    for (int lane = 0; lane < kLanes; ++lane) row_sums_[row] += sums[lane];
    const Index zero_at =
        group_ * args_.a_zero_strides[0] + (first_row_ + row) * args_.a_zero_strides[1];
    row_zeros_[row] = (args_.a_zero ? args_.a_zero[zero_at] : 0) + flip - Products::kOffset;
  }

  NNC_INLINE Columns columns_from(Index first) const {
    const Index panels =
        round_up_to(args_.columns, kBytePanelsPerTile * kBytePanelWidth) / kBytePanelWidth;
    Columns columns;
    columns.weights = args_.packed + (group_ * panels + first / kBytePanelWidth) * panel_step_ +
                      first % kBytePanelWidth;
    columns.first = first;
    columns.count = args_.columns - first;
    NNC_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Index count = columns.count - v * kLanes;
      const auto read = [&](const void* values) {
        if (!values || count <= 0) return Vec{};
        return load_up_to(
            static_cast<const float*>(values) + group_ * args_.columns + first + v * kLanes, count);
      };
      columns.zero[v] =
          bits_of(read(args_.weights_zero)) + (args_.weights_are_signed ? kSignedByteOffset : 0);
      columns.centered_sum[v] =
          load_words(columns.weights + v * vector_step() + words_ * kBytePanelWidth) -
          columns.zero[v] * static_cast<std::uint32_t>(args_.depth);
      columns.offset[v] = bits_of(read(args_.offset));
      columns.scale[v] = read(args_.scale);
      columns.bias[v] = read(args_.bias);
    }
    return columns;
  }

  template <int kPass, int kCount>
  NNC_INLINE void add_pass(UintVec (&sums)[kCount][kVectors], Index row,
                           const std::uint32_t* weights) const {
    const std::uint32_t* a = args_.staged + (row * 2 + kPass) * run_;
    for (Index word = 0; word < words_; ++word, ++a, weights += kBytePanelWidth) {
      const UintVec left = Products::template share<kPass>(load_words(weights));
      const UintVec right = Products::template share<kPass>(load_words(weights + vector_step()));
      NNC_UNROLL
      for (int r = 0; r < kCount; ++r) {
        const UintVec activations = UintVec{} + a[r * 2 * run_];
        sums[r][0] = Products::add(sums[r][0], activations, left);
        sums[r][1] = Products::add(sums[r][1], activations, right);
      }
    }
  }

  template <int kCount>
  NNC_NOINLINE void multiply_tile(Index row, const Columns& columns) const {
    UintVec sums[kCount][kVectors];
    NNC_UNROLL
    for (int r = 0; r < kCount; ++r) sums[r][0] = sums[r][1] = UintVec{};
    add_pass<0>(sums, row, columns.weights);
    if (Products::kPasses == 2) add_pass<1>(sums, row, columns.weights);
    UintVec totals[kCount * kVectors];
    NNC_UNROLL
    for (int i = 0; i < kCount * kVectors; ++i) totals[i] = sums[i / kVectors][i % kVectors];
    finish(totals, row, kCount, columns);
  }

  NNC_NOINLINE void finish(const UintVec* totals, Index first_row, Index rows,
                           const Columns& columns) const {
    for (int v = 0; v < kVectors && v * kLanes < columns.count; ++v) {
      float* out = out_row(first_row) + columns.first + v * kLanes;
      for (Index r = 0; r < rows; ++r, out += args_.columns) {
        const UintVec total = totals[r * kVectors + v] + columns.offset[v] -
                              columns.zero[v] * row_sums_[first_row + r] -
                              columns.centered_sum[v] * row_zeros_[first_row + r];
        Vec result = bit_cast<Vec>(total);
        // No float arithmetic may see an integer result: clang would add -0 to it, and flush it.
        if (args_.scale) {
          result = __builtin_convertvector(bit_cast<IntVec>(total), Vec) * columns.scale[v];
          if (args_.bias) result += columns.bias[v];
        }
        store_up_to(out, result, columns.count - v * kLanes);
      }
    }
  }

  const IntegerGemmArgs& args_;
  const Index words_;  // in the sum
  const Index run_;    // from one pass's staged words to the next's
  const Index panel_step_;
  Index group_ = 0;
  Index first_row_ = 0;
  std::uint32_t row_sums_[kStagedByteRows];
  std::uint32_t row_zeros_[kStagedByteRows];
};

inline void integer_gemm(const IntegerGemmArgs& args) {
#ifdef NNC_BYTE_DOT
  if (NNC_BYTE_DOT) return IntegerGemm<QuadProducts>(args).run();
#endif
  IntegerGemm<PairProducts>(args).run();
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_GEMM_H_
