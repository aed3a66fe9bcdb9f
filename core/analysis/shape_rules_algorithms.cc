// Shape rules of the ops that are algorithms of their own.
#include "core/analysis/shape_inference.h"

namespace nnc {

void ShapeInference::visit(const Cumulative& op) {
  expect_function(op.function, 0);
  expect_axis(op.axis, 0);
  result(type(0).dtype, shape(0));
}

void ShapeInference::visit(const Fourier& op) {
  expect_float(0);
  expect_axis(1, 0);
  Shape out = shape(0);
  Dim& length = out[out.size() - 2];
  if (out.back() != 1) require_equal(out.back(), 2, "the last dimension of a complex signal");
  require_at_least(length, max(op.bins, 1), "the length of the transform");
  length = op.bins;
  out.back() = 2;
  result(type(0).dtype, out);
}

void ShapeInference::visit(const RegionPool& op) {
  expect_float(0);
  expect_rank(0, 4, "the input");
  expect_rank(1, 2, "the regions");
  expect_rank(2, 1, "the batch indices");
  const Dim& count = shape(1)[0];
  expect_type(1, type(0).dtype, {count, 4}, "the regions");
  expect_type(2, DType::int64, {count}, "the batch indices");
  require_at_least(shape(0)[2], 1, "the input's height");
  require_at_least(shape(0)[3], 1, "the input's width");
  require_at_least(op.rows, 1, "the output's height");
  require_at_least(op.columns, 1, "the output's width");
  result(type(0).dtype, {count, shape(0)[1], op.rows, op.columns});
}

void ShapeInference::visit(const Pick& op) {
  switch (op.rule) {
    case Pick::Rule::nonzero: expect_dtype(0, DType::boolean, "the condition"); break;
    case Pick::Rule::distinct: expect_rank(0, 2, "the input"); break;
    case Pick::Rule::best_boxes:
      expect_rank(0, 3, "the scores");
      expect_dtype(0, DType::float32, "the scores");
      expect_rank(1, 3, "the boxes");
      expect_type(1, DType::float32, {shape(0)[0], shape(0)[2], 4}, "the boxes");
      expect_single(2, DType::int64, "the number of boxes per class");
      expect_single(3, DType::float32, "the overlap threshold");
      if (has(4)) expect_single(4, DType::float32, "the score threshold");
  }
  const Dim candidates = op.rule == Pick::Rule::distinct ? shape(0)[0] : product(shape(0));
  result(DType::int64, {candidates});
  result(DType::int64, {});
  if (op.rule == Pick::Rule::distinct) result(DType::int64, {candidates});
}

void ShapeInference::visit(const Random& op) {
  for (const Dim& dim : op.shape) require_at_least(dim, 0, "a dimension");
  result(DType::float64, op.shape);
}

void ShapeInference::visit(const Search&) {
  expect_rank(1, 1, "the keys");
  if (!is_integer(type(0).dtype) || !is_integer(type(1).dtype)) {
    expect_dtype(0, type(1).dtype, "the input");
    expect_dtype(1, DType::string, "each key");
  }
  result(DType::int64, shape(0));
}

void ShapeInference::visit(const Text& op) {
  Shape out = shape(0);
  if (op.width) out.push_back(*op.width);
  result(op.to, out);
}

}  // namespace nnc
