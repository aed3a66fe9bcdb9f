// The shape rules of the ops between floats and quantized integers.
#include "core/analysis/shape_inference.h"

namespace nnc {
namespace {

void expect_quantizable(DType dtype, std::string_view what) {
  if (!is_quantizable(dtype))
    invalid("{} must be an integer of 8 or 16 bits, but is {}", what, dtype);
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
  expect_quantizable(op.to, "the quantized type");
  expect_dtype(0, DType::float32, "the input");
  expect_spread(1, DType::float32, shape(0), "the scale");
  expect_spread(2, DType::float32, shape(0), "the zero point");
  result(op.to, shape(0));
}

void ShapeInference::visit(const QuantizeToSpan&) {
  expect_dtype(0, DType::float32, "the input");
  result(DType::uint8, shape(0));
  result(DType::float32, {});
  result(DType::uint8, {});
}

void ShapeInference::visit(const Dequantize& op) {
  const bool is_narrower = is_integer(type(0).dtype) && bit_width(type(0).dtype) < 8;
  if (!is_narrower) expect_quantizable(type(0).dtype, "the quantized type");
  Shape codes = shape(0);
  if (op.packed) codes.back() *= bit_width(type(0).dtype) / bit_width(*op.packed);
  expect_spread(1, DType::float32, codes, "the scale");
  expect_spread(2, DType::float32, codes, "the zero point");
  result(DType::float32, codes);
}

}  // namespace nnc
