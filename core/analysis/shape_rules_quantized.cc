// The shape rules of the ops on 8-bit integers.
#include "core/analysis/shape_inference.h"

namespace nnc {
namespace {

void expect_bytes(DType dtype, std::string_view what) {
  if (!is_byte(dtype)) invalid("{} must be int8 or uint8, but is {}", what, dtype);
}

}  // namespace

void ShapeInference::expect_spread(std::size_t input, DType dtype, const Shape& target,
                                   std::string_view what) {
  if (!has(input)) return;
  expect_dtype(input, dtype, what);
  const Shape& given = shape(input);
  if (given.size() > target.size()) invalid("{} {} does not broadcast to {}", what, given, target);
  for (std::size_t back = 1; back <= given.size(); ++back) {
    require_broadcast(given[given.size() - back], target[target.size() - back],
                      fmt::format("a dimension of {}", what));
  }
  stretch(input, target);
}

void ShapeInference::visit(const Quantize& op) {
  expect_bytes(op.to, "the quantized type");
  expect_dtype(0, DType::float32, "the input");
  expect_spread(1, DType::float32, shape(0), "the scale");
  expect_spread(2, DType::float32, shape(0), "the zero point");
  result(op.to, shape(0));
}

void ShapeInference::visit(const Dequantize&) {
  expect_bytes(type(0).dtype, "the quantized type");
  expect_spread(1, DType::float32, shape(0), "the scale");
  expect_spread(2, DType::float32, shape(0), "the zero point");
  result(DType::float32, shape(0));
}

void ShapeInference::visit(const IntegerMatMul&) {
  using enum IntegerMatMul::Input;
  expect_bytes(type(kA).dtype, "the left operand");
  expect_bytes(type(kB).dtype, "the right operand");
  const Shape out = product_shape();
  Shape rows = out;
  Shape columns = out;
  rows.back() = columns[out.size() - 2] = 1;
  expect_spread(kAZero, DType::int32, rows, "the left zero point");
  expect_spread(kBZero, DType::int32, columns, "the right zero point");
  expect_spread(kOffset, DType::int32, columns, "the bias");
  expect_spread(kScale, DType::float32, columns, "the scale");
  expect_spread(kShift, DType::float32, columns, "the bias");
  result(has(kScale) ? DType::float32 : DType::int32, out);
}

}  // namespace nnc
