// Shape rules of the elementwise ops, the reductions and the normalizations.
#include "core/analysis/shape_inference.h"

namespace nnc {

void ShapeInference::visit(const Unary& op) {
  expect_function(op.function.fn, 0);
  result(type(0).dtype, shape(0));
}

void ShapeInference::visit(const Elementwise& op) {
  expect_function(op.function, 0);
  const bool takes_any_number = op.function == Fn::Sum || op.function == Fn::Prod ||
                                op.function == Fn::Max || op.function == Fn::Min ||
                                op.function == Fn::Mean;
  if (!takes_any_number && inputs_.size() != 2) {
    invalid("{} takes 2 inputs, but has {}", op.function, inputs_.size());
  }
  Shape out = shape(0);
  for (std::size_t i = 1; i < inputs_.size(); ++i) {
    if (type(i).dtype != type(0).dtype) {
      invalid("the inputs are {} and {}, but must have one type", type(0).dtype, type(i).dtype);
    }
    out = broadcast(out, shape(i));
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) stretch(i, out);
  result(is_comparison(op.function) ? DType::boolean : type(0).dtype, out);
}

void ShapeInference::visit(const Select&) {
  expect_dtype(0, DType::boolean, "the condition");
  expect_dtype(2, type(1).dtype, "the second choice");
  const Shape out = broadcast(shape(0), broadcast(shape(1), shape(2)));
  for (std::size_t i = 0; i < inputs_.size(); ++i) stretch(i, out);
  result(type(1).dtype, out);
}

void ShapeInference::visit(const Cast& op) {
  if ((op.to == DType::string) != (type(0).dtype == DType::string)) {
    invalid("{} cannot be taken as {}", type(0), op.to);
  }
  if (op.bitwise && bit_width(op.to) != bit_width(type(0).dtype)) {
    invalid("{} and {} differ in size, so one cannot keep the other's bits", type(0).dtype, op.to);
  }
  result(op.to, shape(0));
}

void ShapeInference::visit(const Reduce& op) {
  expect_function(op.function, 0);
  Shape out = shape(0);
  for (const std::int64_t axis : op.axes) {
    expect_axis(axis, 0);
    out[axis] = 1;
  }
  result(type(0).dtype, out);
}

void ShapeInference::visit(const ArgReduce& op) {
  expect_axis(op.axis, 0);
  Shape out = shape(0);
  require_at_least(out[op.axis], 1, "the length of the axis");
  out[op.axis] = 1;
  result(DType::int64, out);
}

void ShapeInference::visit(const TopK& op) {
  expect_axis(op.axis, 0);
  Shape out = shape(0);
  require_at_least(op.k, 0, "k");
  require_at_least(out[op.axis], op.k, "the length of the axis");
  out[op.axis] = op.k;
  result(type(0).dtype, out);
  result(DType::int64, out);
}

void ShapeInference::visit(const Softmax& op) {
  expect_float(0);
  expect_axis(op.axis, 0);
  result(type(0).dtype, shape(0));
}

void ShapeInference::visit(const Normalize& op) {
  expect_float(0);
  expect_axis(op.axis, 0);
  const Shape normalized(shape(0).begin() + op.axis, shape(0).end());
  expect_type(1, type(0).dtype, normalized, "the scale");
  expect_type(2, type(0).dtype, normalized, "the bias");
  result(type(0).dtype, shape(0));
}

void ShapeInference::visit(const BiasScale& op) {
  expect_axis(op.axis, 0);
  expect_type(1, type(0).dtype, {shape(0)[op.axis]}, "the scale");
  expect_type(2, type(0).dtype, {shape(0)[op.axis]}, "the bias");
  result(type(0).dtype, shape(0));
}

}  // namespace nnc
