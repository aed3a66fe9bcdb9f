// ONNX Runtime's operators on weights that are quantized in blocks.
#include <bit>

#include "core/ops/packed_weights.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

std::int64_t checked_block_size(std::int64_t block_size) {
  constexpr std::int64_t kShortestBlock = 16, kLongestBlock = 1 << 30;
  if (block_size < kShortestBlock || block_size > kLongestBlock ||
      !std::has_single_bit(static_cast<std::uint64_t>(block_size))) {
    invalid("block_size must be a power of two from {} on, but is {}", kShortestBlock, block_size);
  }
  return block_size;
}

BlockCoding block_coding(std::int64_t bits, std::int64_t block_size) {
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits must be 2, 4 or 8, but is {}", bits);
  DType code = DType::uint8;
  if (bits < 8) code = bits == 2 ? DType::uint2 : DType::uint4;
  return {code, checked_block_size(block_size), /*default_zero=*/1 << (bits - 1)};
}

// Whether ONNX Runtime takes up the leave to round, which the results must then follow.
bool has_integer_kernel(const BlockCoding& coding, const Expr& zeros) {
  constexpr std::int64_t kShortestOfTwoBits = 32, kLongestOfTwoBits = 128;
  if (zeros && zeros.dtype() != DType::uint8) return false;
  return coding.code != DType::uint2 ||
         (coding.block_size >= kShortestOfTwoBits && coding.block_size <= kLongestOfTwoBits);
}

Translation import_matmul_nbits(NodeReader& node) {
  enum { kA, kCodes, kScales, kZeros, kGroups, kBias };
  constexpr std::int64_t kLevelOfIntegers = 4;  // the lower ones allow only kinds of floats
  const std::int64_t depth = positive(node.integer("K"), "K");
  const std::int64_t columns = positive(node.integer("N"), "N");
  const BlockCoding stored = block_coding(node.integer("bits", 4), node.integer("block_size"));
  const bool may_round = node.integer("accuracy_level", 0) == kLevelOfIntegers;
  if (node.integer("weight_prepacked", 0) != 0) unsupported("weight_prepacked is not supported");
  return [=](Builder& builder, const Exprs& in) {
    const Expr &a = in[kA], bias = in[kBias] ? widened(in[kBias]) : Expr();
    expect_float(a, "A");
    expect_rank_at_least(a, 1, "A");
    if (bias) expect_shape(bias, {columns}, "the bias");
    if (in[kCodes].size() == 0) {  // an adapter that is left out
      const Shape shape = joined(subshape(a.shape(), 0, a.rank() - 1), {columns});
      return expand(cast(bias ? bias : scalar_like(a, 0), a.dtype()), shape);
    }
    BlockCoding coding = stored;
    coding.rounds_activations = may_round && has_integer_kernel(coding, in[kZeros]);
    const Expr weights =
        dequantize_rows({in[kCodes], in[kScales], in[kZeros]}, in[kGroups], columns, depth, coding);
    return cast(
        builder.emit(FullyConnected{.transposed_weights = true}, {widened(a), weights, bias}),
        a.dtype());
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

class GatherBlockQuantized {
 public:
  explicit GatherBlockQuantized(NodeReader& node)
      : axis_(node.integer("gather_axis", 0)),
        bits_(node.integer("bits", 4)),
        blocks_{node.integer("quantize_axis", 1), node.integer("block_size", kUsualBlock)},
        packed_(node.packed_table()) {}

  // An index that is out of range gives zeros.
  Expr operator()(const Exprs& in) const {
    const Quantized table{in[0], in[2], in[3]};
    expect_integer(in[1], "the indices");
    const Expr given = cast(in[1], DType::int64);
    const int axis = table.values.axis(axis_);
    const Expr count = given.builder().dim_scalar(table.values.dim(axis));
    const Expr index = select(given < 0, given + count, given);
    const Expr is_inside = both(0 <= index, index < count);
    const Expr found = look_up(table, select(is_inside, index, scalar_like(index, 0)), axis);
    const Shape along = joined(given.shape(), Shape(table.values.rank() - 1 - axis, 1));
    return cast(select(reshape(is_inside, along), found, scalar_like(found, 0)), in[2].dtype());
  }

 private:
  static constexpr std::int64_t kUsualBlock = 128;

  Expr look_up(const Quantized& table, const Expr& indices, int axis) const {
    const DType dtype = packed_.value_or(table.values.dtype());
    if (table.zero && table.zero.dtype() != dtype)
      invalid("the zero points must be {}, but are {}", dtype, table.zero.dtype());
    const int along = table.values.axis(blocks_.axis);
    if (packed_)
      return gather_packed_rows(table, indices, {dtype, checked_block_size(blocks_.block_size)});
    if (dtype == DType::uint8) {
      if (axis != 0 || along != table.values.rank() - 1)
        invalid("bytes are gathered along their first axis, and quantized along their last");
      return gather_packed_rows(table, indices, block_coding(bits_, blocks_.block_size));
    }
    const bool is_nibble = dtype == DType::int4 || dtype == DType::uint4;
    if (!is_nibble && (!is_float(dtype) || bit_width(dtype) > bit_width(DType::uint8)))
      invalid("a table of {} is not quantized", dtype);
    const std::int64_t block_size = blocks_.block_size == 0 && !is_nibble
                                        ? table.values.dim(along).value()
                                        : checked_block_size(blocks_.block_size);
    if (is_nibble && axis == 0)  // lowering packs its rows, as it does a layer's weights
      return gather(by_granularity(table, {along, block_size}, dequantize), indices, axis);
    return gather_blocks(table, {along, block_size}, indices, axis);
  }

  std::int64_t axis_, bits_;
  Granularity blocks_;
  std::optional<DType> packed_;
};

Translation import_gather_block_quantized(NodeReader& node) { return GatherBlockQuantized(node); }

constexpr Operator kPackedOperators[] = {
    {"com.microsoft.GatherBlockQuantized", 1, {3, 4}, 1, import_gather_block_quantized},
    {"com.microsoft.MatMulBnb4", 1, {3, 3}, 1, import_matmul_bnb4, "widens its weights"},
    {"com.microsoft.MatMulNBits", 1, {3, 6}, 1, import_matmul_nbits, "2, 4 or 8 bits"},
};

}  // namespace

OperatorTable packed_operators() { return kPackedOperators; }

}  // namespace nnc::importer
