// Weights that are quantized in blocks along their last axis, with several codes to a byte.
#pragma once

#include "core/ops/quantized.h"

namespace nnc::ops {

// Gives each `code` along the last axis a byte of its own. The first is in its byte's low bits.
Expr unpacked(const Expr& bytes, DType code);

struct BlockCoding {
  DType code = DType::uint4;  // an integer of 2 or 4 bits, or uint8
  std::int64_t block_size = 32;
  int default_zero = 0;
  bool rounds_activations = false;  // as Dequantize's

  int codes_in_byte() const { return bit_width(DType::uint8) / bit_width(code); }
  std::int64_t block_bytes() const { return block_size / codes_in_byte(); }
};

// The float32 weights [rows, length]. Constant ones stay packed: see core/ir/weights.h.
//
// The values are `rows` of whole blocks of bytes, and the scales have one element for each block,
// both in any shape. So have the zero points?, unless they are uint8: those are packed like the
// values, with each row filled up to a byte. With `blocks_by_term`? [length],
// a term takes the scale and the zero point of that block, and not of its own.
Expr dequantize_rows(const Quantized& packed, const Expr& blocks_by_term, const Dim& rows,
                     const Dim& length, const BlockCoding& coding);

// Looks up rows of a uint8 table whose last axis is packed so, and may end within a block.
Expr gather_packed_rows(const Quantized& table, const Expr& indices, const BlockCoding& coding);

// Looks up a table of one code to an element, and widens only what is found. No index is negative.
// The scales and the zero points? broadcast to the blocks.
Expr gather_blocks(const Quantized& table, Granularity blocks, const Expr& indices, int axis);

// The first `count` of the weights that bitsandbytes stores: each half of a byte, the high one
// first, picks one of 16 `levels`, which its block's scale multiplies. The result is not packed.
Expr dequantize_levels(const Expr& bytes, const Expr& scales, const Expr& levels, const Dim& count,
                       std::int64_t block_size);

}  // namespace nnc::ops
