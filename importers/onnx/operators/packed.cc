// ONNX Runtime's operators on weights that are quantized in blocks.
#include <bit>

#include "core/ops/packed_weights.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

BlockCoding read_block_coding(NodeReader& node, std::int64_t block_size) {
  constexpr std::int64_t kShortestBlock = 16, kLongestBlock = 1 << 30;
  const std::int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits must be 2, 4 or 8, but is {}", bits);
  if (block_size < kShortestBlock || block_size > kLongestBlock ||
      !std::has_single_bit(static_cast<std::uint64_t>(block_size))) {
    invalid("block_size must be a power of two from {} on, but is {}", kShortestBlock, block_size);
  }
  DType code = DType::uint8;
  if (bits < 8) code = bits == 2 ? DType::uint2 : DType::uint4;
  return {code, block_size, /*default_zero=*/1 << (bits - 1)};
}

Translation import_matmul_nbits(NodeReader& node) {
  constexpr std::int64_t kLevelOfIntegers = 4;  // the lower ones allow only kinds of floats
  const std::int64_t depth = positive(node.integer("K"), "K");
  const std::int64_t columns = positive(node.integer("N"), "N");
  BlockCoding coding = read_block_coding(node, node.integer("block_size"));
  coding.rounds_activations = node.integer("accuracy_level", 0) == kLevelOfIntegers;
  return [=](const Exprs& in) {
    const Expr &a = in[0], &bias = in[5];
    expect_float(a, "A");
    if (bias) expect_shape(bias, {columns}, "the bias");
    const Expr weights = dequantize_rows({in[1], in[2], in[3]}, in[4], columns, depth, coding);
    const Expr y = a.builder().emit(FullyConnected{.transposed_weights = true},
                                    {widened(a), weights, bias ? widened(bias) : bias});
    return cast(y, a.dtype());
  };
}

// The levels of bitsandbytes' two types: a float of 4 bits, and quantiles of a normal distribution.
// clang-format off
constexpr double kFp4Levels[] = {
    0,  1 / 192.0,  2 / 3.0,  1,  1 / 3.0,  1 / 2.0,  1 / 6.0,  1 / 4.0,
    0, -1 / 192.0, -2 / 3.0, -1, -1 / 3.0, -1 / 2.0, -1 / 6.0, -1 / 4.0};
constexpr double kNf4Levels[] = {
    -1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.184773430, -0.0910500363, 0,
    0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836, 1};
// clang-format on

Translation import_matmul_bnb4(NodeReader& node) {
  const Shape shape{positive(node.integer("N"), "N"), positive(node.integer("K"), "K")};
  const std::int64_t block_size = positive(node.integer("block_size"), "block_size");
  const Tensor levels = Tensor::from_doubles(DType::float32, {std::ssize(kNf4Levels)},
                                             node.flag("quant_type") ? kNf4Levels : kFp4Levels);
  if (!node.flag("transB", true)) unsupported("transB must be 1");
  node.ignore("training_mode");
  return [=](Builder& builder, const Exprs& in) {
    expect_float(in[0], "A");
    const Expr weights =
        dequantize_levels(in[1], in[2], builder.constant(levels), product(shape), block_size);
    return cast(builder.emit(FullyConnected{.transposed_weights = true},
                             {widened(in[0]), reshape(weights, shape)}),
                in[0].dtype());
  };
}

Translation import_gather_block_quantized(NodeReader& node) {
  const std::int64_t axis = node.integer("gather_axis", 0);
  BlockCoding coding = read_block_coding(node, node.integer("block_size", 128));
  const std::optional<DType> packed = node.packed_table();
  if (packed) coding = {*packed, coding.block_size};
  const Granularity blocks{node.integer("quantize_axis", 1), coding.block_size};
  return [=](const Exprs& in) {
    const Quantized table{in[0], in[2], in[3]};
    const DType dtype = packed.value_or(table.values.dtype());
    if (table.zero && table.zero.dtype() != dtype)
      invalid("the zero points must be {}, but are {}", dtype, table.zero.dtype());
    if (!packed && (dtype == DType::int4 || dtype == DType::uint4)) {
      table.values.axis(blocks.axis);  // refuses one that it does not have
      return cast(gather(by_granularity(table, blocks, dequantize), in[1], axis), in[2].dtype());
    }
    if (table.values.axis(axis) != 0 || table.values.axis(blocks.axis) != table.values.rank() - 1)
      invalid("bytes are gathered along their first axis, and quantized along their last");
    return cast(gather_packed_rows(table, in[1], coding), in[2].dtype());
  };
}

constexpr Operator kPackedOperators[] = {
    {"com.microsoft.GatherBlockQuantized", 1, {3, 4}, 1, import_gather_block_quantized},
    {"com.microsoft.MatMulBnb4", 1, {3, 3}, 1, import_matmul_bnb4, "widens its weights"},
    {"com.microsoft.MatMulNBits", 1, {3, 6}, 1, import_matmul_nbits, "2, 4 or 8 bits"},
};

}  // namespace

OperatorTable packed_operators() { return kPackedOperators; }

}  // namespace nnc::importer
