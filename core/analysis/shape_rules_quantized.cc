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

}  // namespace nnc
