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

void ShapeInference::visit(const IntegerConv& op) {
  using Input = IntegerConv::Input;
  expect_narrowing(op.narrowing);
  expect_quantized(type(Input::kX).dtype, 16, "the input");
  expect_within(op.x_zero, type(Input::kX).dtype, "the input's zero point");
  expect_within(op.weights_zero, DType::int8, "the weights' zero point");
  expect_dtype(Input::kWeights, DType::int8, "the weight tensor");
  Shape ones = to_shape(op.window.kernel);
  ones.insert(ones.begin(), {op.groups, 1});
  const Shape out = convolved_shape({op.window, op.groups, op.transposed},
                                    has(Input::kWeights) ? shape(Input::kWeights) : ones);
  expect_type(Input::kBias, DType::int32, {out[1]}, "the bias");
  expect_type(Input::kMantissas, DType::int32, {out[1]}, "the multipliers");
  expect_type(Input::kShifts, DType::int32, {out[1]}, "the shifts");
  result(op.narrowing.to, out);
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
