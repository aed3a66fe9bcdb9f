// The shape rules of integer-only arithmetic.
#include "core/analysis/shape_inference.h"

namespace nnc {
namespace {

void expect_quantized(DType dtype, int most_bits, std::string_view what) {
  if (is_byte(dtype) || dtype == DType::int16 || (dtype == DType::int32 && most_bits == 32)) return;
  invalid("{} is {}, but must be int8, uint8{}", what, dtype,
          most_bits == 32 ? ", int16 or int32" : " or int16");
}

void expect_within(std::int64_t value, DType dtype, std::string_view what) {
  if (!range_of(dtype).contains(value)) invalid("{} is {}, which is no {}", what, value, dtype);
}

void expect_narrowing(const Narrowing& narrowing) {
  expect_quantized(narrowing.to, 32, "the result");
  expect_within(narrowing.low, narrowing.to, "the least result");
  expect_within(narrowing.high, narrowing.to, "the greatest result");
}

}  // namespace

void ShapeInference::visit(const Requantize& op) {
  const bool is_binary = op.function != Fn::Identity;
  expect_narrowing(op.narrowing);
  expect_quantized(type(0).dtype, 32, "the input");
  if (is_binary) expect_quantized(type(1).dtype, 32, "the second input");
  const Shape out = is_binary ? broadcast(shape(0), shape(1)) : shape(0);
  for (std::size_t i = 0; i < inputs_.size(); ++i) stretch(i, out);
  result(op.narrowing.to, out);
}

DType ShapeInference::integer_product_type(const Shape& rows, const Shape& columns,
                                           const Activation& activation,
                                           const Narrowing& narrowing) {
  using enum IntegerProduct::Input;
  expect_narrowing(narrowing);
  expect_quantized(type(kA).dtype, 16, "the left operand");
  if (has(kB) && !is_byte(type(kB).dtype)) {
    invalid("the right operand must be int8 or uint8, but is {}", type(kB).dtype);
  }
  expect_spread(kAZero, DType::int32, rows, "the left zero point");
  expect_spread(kBZero, DType::int32, columns, "the right zero point");
  expect_spread(kOffset, DType::int32, columns, "the bias");
  expect_spread(kScale, DType::float32, columns, "the scale");
  expect_spread(kShift, DType::float32, columns, "the bias");
  expect_spread(kMantissas, DType::int32, columns, "the multipliers");
  expect_spread(kExponents, DType::int32, columns, "the exponents");

  const bool is_narrow = narrowing.to != DType::int32, is_float = has(kScale) && !is_narrow;
  if (has(kMantissas) != has(kExponents) || (has(kScale) ? has(kMantissas) : has(kShift)) ||
      (is_narrow && !has(kScale) && !has(kMantissas)) ||
      (!is_float && activation.fn != Fn::Identity)) {
    internal_error("the parts of an integer product's epilogue do not go together");
  }
  return is_float ? DType::float32 : narrowing.to;
}

void ShapeInference::visit(const IntegerMatMul& op) {
  const Shape out = product_shape();
  Shape rows = out, columns = out;
  rows.back() = columns[out.size() - 2] = 1;
  result(integer_product_type(rows, columns, op.activation, op.narrowing), out);
}

void ShapeInference::visit(const IntegerConv& op) {
  Shape ones = to_shape(op.window.kernel);
  ones.insert(ones.begin(), {op.groups, 1});
  const Shape out = convolved_shape({op.window, op.groups, op.transposed},
                                    has(IntegerConv::kB) ? shape(IntegerConv::kB) : ones);
  result(integer_product_type({}, {out[1]}, op.activation, op.narrowing), out);
}

void ShapeInference::visit(const LookUp&) {
  expect_quantized(type(0).dtype, 16, "the input");
  expect_quantized(type(1).dtype, 32, "the table");
  const bool is_direct = is_byte(type(0).dtype);
  expect_type(1, is_direct ? type(1).dtype : DType::int16,
              {is_direct ? 256 : kernels::kTablePieces + 1}, "the table");
  result(type(1).dtype, shape(0));
}

void ShapeInference::visit(const FixedFunction& op) {
  constexpr Range kIntegerBits{0, 12};  // a quarter must be a whole number of steps, even doubled
  expect_dtype(0, DType::int16, "the input");
  if (!kIntegerBits.contains(op.integer_bits)) {
    unsupported("a fixed-point {} cannot have {} integer bits", op.function, op.integer_bits);
  }
  result(DType::int16, shape(0));
}

void ShapeInference::visit(const DivideBySum& op) {
  expect_axis(0, 0);
  expect_quantized(op.to, 16, "the result");
  expect_dtype(0, has(1) ? DType::int16 : DType::int32, "the input");
  expect_type(1, DType::int16, {kernels::kTablePieces + 1}, "the table");
  if (has(1) && op.to != DType::int16) unsupported("shares of int16 cannot be {}", op.to);
  result(op.to, shape(0));
}

}  // namespace nnc
