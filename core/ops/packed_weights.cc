#include "core/ops/packed_weights.h"

#include <climits>

#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

void expect_bytes(const Expr& packed) {
  if (packed.dtype() != DType::uint8)
    invalid("packed weights must be uint8, but are {}", packed.dtype());
}

Expr arranged_as(const Expr& x, const Shape& shape, std::string_view what) {
  x.builder().require_equal(x.size(), product(shape), fmt::format("the size of {}", what));
  return reshape(x, shape);
}

// As float32 [rows, blocks, 1], or as a scalar.
Expr zeros_of_blocks(const Quantized& packed, const Dim& rows, const Dim& blocks,
                     const BlockCoding& coding) {
  Expr zeros = packed.zero;
  if (!zeros) return packed.values.builder().scalar(DType::float32, coding.default_zero);
  if (zeros.dtype() == DType::uint8) {
    const Shape bytes{rows, ceil_div(blocks, coding.codes_in_byte())};
    zeros =
        slice(unpacked(arranged_as(zeros, bytes, "the zero points"), coding.code), 1, 0, blocks);
  } else if (zeros.dtype() != coding.code) {
    expect_float(zeros, "zero points that are not uint8");
  }
  return cast(arranged_as(zeros, {rows, blocks, 1}, "the zero points"), DType::float32);
}

}  // namespace

Expr unpacked(const Expr& bytes, DType code) {
  const int bits = bit_width(code);
  if (bits == CHAR_BIT) return bytes;
  Exprs codes;
  for (int shift = 0; shift < CHAR_BIT; shift += bits) {
    codes.push_back(binary(Fn::BitwiseAnd, binary(Fn::ShiftRight, bytes, scalar_like(bytes, shift)),
                           scalar_like(bytes, (1 << bits) - 1)));
  }
  const Expr fields = merge_axes(stack(codes, bytes.rank()), bytes.rank() - 1, bytes.rank() + 1);
  if (category(code) != Category::signed_integer) return fields;
  const int sign = 1 << (bits - 1);
  return cast(binary(Fn::BitwiseXor, fields, scalar_like(fields, sign)), DType::int8) - sign;
}

Expr dequantize_rows(const Quantized& packed, const Expr& blocks_by_term, const Dim& rows,
                     const Dim& length, const BlockCoding& coding) {
  expect_bytes(packed.values);
  expect_float(packed.scale, "the scales");
  const Dim blocks = ceil_div(length, coding.block_size);
  const Expr bytes =
      arranged_as(packed.values, {rows, blocks, coding.block_bytes()}, "the packed weights");
  const Expr scales =
      cast(arranged_as(packed.scale, {rows, blocks, 1}, "the scales"), DType::float32);
  const Expr zeros = zeros_of_blocks(packed, rows, blocks, coding);
  const auto as_rows = [&](const Expr& x) { return slice(merge_axes(x, 1, 3), 1, 0, length); };

  if (blocks_by_term) {
    expect_rank(blocks_by_term, 1, "the group indices");
    const auto by_term = [&](const Expr& x) {
      if (x.rank() == 0) return x;
      return gather(squeeze(x, {2}), slice(blocks_by_term, 0, 0, length), 1);
    };
    const Expr codes = cast(as_rows(unpacked(bytes, coding.code)), DType::float32);
    return (codes - by_term(zeros)) * by_term(scales);
  }
  const bool stays_packed =
      coding.codes_in_byte() > 1 && bytes.constant() && scales.constant() && zeros.constant();
  const auto dequantized = [&](const Dequantize& op, const Expr& codes) {
    return as_rows(bytes.builder().emit(op, {codes, scales, zeros}));
  };
  if (stays_packed) return dequantized({coding.code, coding.rounds_activations}, bytes);
  return dequantized({std::nullopt, coding.rounds_activations}, unpacked(bytes, coding.code));
}

Expr gather_packed_rows(const Quantized& table, const Expr& indices, const BlockCoding& coding) {
  const Expr& bytes = table.values;
  expect_rank_at_least(bytes, 2, "the table");
  const Shape leading = subshape(bytes.shape(), 0, bytes.rank() - 1);
  const Dim length = bytes.dim(-1) * coding.codes_in_byte();
  const Dim blocks = ceil_div(length, coding.block_size);
  expect_shape(table.scale, joined(leading, {blocks}), "the scales");
  const Expr filled = pad_axis(bytes, -1, 0, blocks * coding.block_bytes() - bytes.dim(-1));
  const Expr rows =
      dequantize_rows({filled, table.scale, table.zero}, {}, product(leading), length, coding);
  return gather(reshape(rows, joined(leading, {length})), indices, 0);
}

Expr gather_blocks(const Quantized& table, Granularity blocks, const Expr& indices, int axis) {
  expect_float(table.scale, "the scales");
  const int along = table.values.axis(blocks.axis);
  Shape shape = table.values.shape();
  shape[along] = ceil_div(shape[along], positive(blocks.block_size, "the size of a block"));
  const Expr places =
      along == axis ? indices / indices.builder().dim_scalar(blocks.block_size) : indices;
  const auto look_up = [&](const Expr& x, std::string_view what) {
    return x ? gather(expand(expect_broadcast_to(x, shape, what), shape), places, axis) : x;
  };
  const Quantized found{gather(table.values, indices, axis), look_up(table.scale, "the scales"),
                        look_up(table.zero, "the zero points")};
  if (along == axis) return dequantize(found);
  blocks.axis = along < axis ? along : along + indices.rank() - 1;
  return by_granularity(found, blocks, dequantize);
}

Expr dequantize_levels(const Expr& bytes, const Expr& scales, const Expr& levels, const Dim& count,
                       std::int64_t block_size) {
  expect_bytes(bytes);
  expect_float(scales, "the scales");
  const Dim blocks = ceil_div(count, block_size), pairs = ceil_div(count, 2);
  const Expr low_first = unpacked(arranged_as(bytes, {pairs, 1}, "the weights"), DType::uint4);
  const Expr codes =
      pad_axis(flattened(reverse(low_first, 1)), 0, 0, blocks * block_size - 2 * pairs);
  const Expr weights = gather(levels, reshape(codes, {blocks, block_size}), 0) *
                       cast(arranged_as(scales, {blocks, 1}, "the scales"), levels.dtype());
  return slice(flattened(weights), 0, 0, count);
}

}  // namespace nnc::ops
