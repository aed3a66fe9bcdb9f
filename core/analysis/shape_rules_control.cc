// Shape rules of control flow, and of dimensions as data.
#include "core/analysis/shape_inference.h"

namespace nnc {

void ShapeInference::visit(const Iota& op) {
  require_at_least(op.count, 0, "the number of elements");
  result(DType::int64, {op.count});
}

void ShapeInference::visit(const DimValues& op) { result(op.dtype, to_shape(op.extents)); }

void ShapeInference::visit(const Measure&) { expect_single(0, DType::int64, "a size"); }

void ShapeInference::visit(const Assert&) {
  if (has(0)) expect_type(0, type(1).dtype, shape(1), "the value");
}

void ShapeInference::visit(const AssertFinite&) { expect_float(0); }

void ShapeInference::visit(const If& op) {
  expect_single(0, DType::boolean, "the condition");
  inferred_.types = op.results;
}

void ShapeInference::visit(const Loop& op) {
  if (has(0)) expect_single(0, DType::int64, "the trip count");
  if (has(1)) expect_single(1, DType::boolean, "the condition");
  const std::vector<Value*>& outputs = op.body->outputs;
  for (int i = 1; i < std::ssize(outputs); ++i) {
    Type out = outputs[i]->type;
    if (i > op.carried) out.shape.insert(out.shape.begin(), op.trips);
    inferred_.types.push_back(std::move(out));
  }
}

void ShapeInference::visit(const Gradient& op) {
  const std::size_t outputs = op.outputs.size();
  for (std::size_t i = 0; i < outputs; ++i) {
    const std::string name = quote(op.outputs[i]);
    if (!is_float(type(i).dtype)) invalid("{} is {}, and so has no gradient", name, type(i));
    expect_type(outputs + i, type(i).dtype, shape(i), "the gradient that arrives at " + name);
  }
  for (std::size_t i = 2 * outputs; i < inputs_.size(); ++i) {
    expect_float(i);
    result(type(i).dtype, shape(i));
  }
}

void ShapeInference::visit(const Composite& op) {
  internal_error("{} was not expanded", printable(op.name));
}

}  // namespace nnc
