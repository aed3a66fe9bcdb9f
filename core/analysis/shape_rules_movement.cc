// Shape rules of the ops that move elements.
#include <algorithm>

#include "core/analysis/shape_inference.h"

namespace nnc {

void ShapeInference::visit(const Reshape& op) {
  for (const Dim& dim : op.shape) require_at_least(dim, 0, "a dimension");
  if (product(op.shape) != product(shape(0))) {
    require_equal(product(op.shape), product(shape(0)),
                  fmt::format("the size of {}, reshaped from {},", op.shape, shape(0)));
  }
  result(type(0).dtype, op.shape);
}

void ShapeInference::visit(const Transpose& op) {
  expect_rank(0, op.permutation.size(), "the input");
  Shape out;
  for (const std::int64_t axis : op.permutation) {
    expect_axis(axis, 0);
    if (std::ranges::count(op.permutation, axis) > 1) {
      invalid("{} is not a permutation", to_string(op.permutation));
    }
    out.push_back(shape(0)[axis]);
  }
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Slice& op) {
  expect_axis(op.axis, 0);
  Shape out = shape(0);
  require_at_least(op.extent, 0, "the slice's length");
  // An empty slice may start anywhere, so its margins count for nothing.
  const Dim nonempty = min(op.extent, 1);
  const Dim last = op.start + (op.extent - 1) * op.step;
  for (const Dim& position : {op.start, last}) {
    if (provably_le(0, position) && provably_lt(position, out[op.axis])) continue;
    const std::string what =
        fmt::format("on an axis of length {}, position {}'s", out[op.axis], position);
    require_at_least(nonempty * position, 0, what + " distance from the start");
    require_at_least(nonempty * (out[op.axis] - 1 - position), 0, what + " distance from the end");
  }
  out[op.axis] = op.extent;
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Expand& op) {
  const Shape& from = shape(0);
  if (from.size() > op.shape.size()) invalid("{} does not broadcast to {}", from, op.shape);
  for (const Dim& dim : op.shape) require_at_least(dim, 0, "a dimension");
  for (std::size_t i = 0; i < from.size(); ++i) {
    const Dim& to = op.shape[op.shape.size() - from.size() + i];
    if (from[i] == 1 || from[i] == to) continue;
    require_broadcast(from[i], to,
                      fmt::format("dimension {} of {}, broadcast to {},", i, from, op.shape));
  }
  result(type(0).dtype, op.shape);
}

void ShapeInference::visit(const Windows& op) {
  expect_axis(op.axis, 0);
  require_at_least(op.size, 1, "the window's size");
  require_at_least(op.stride, 1, "the stride");
  require_at_least(op.dilation, 1, "the dilation");
  Shape out = shape(0);
  const Dim span = (op.size - 1) * op.dilation + 1;
  require_at_least(out[op.axis], span, "the input's length");
  out[op.axis] = (out[op.axis] - span) / op.stride + 1;
  out.push_back(op.size);
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Concat& op) {
  expect_axis(op.axis, 0);
  Shape out = shape(0);
  for (std::size_t i = 1; i < inputs_.size(); ++i) {
    const std::string what = fmt::format("input {}", i);
    expect_rank(i, out.size(), what);
    Shape expected = out;
    expected[op.axis] = shape(i)[op.axis];
    expect_type(i, type(0).dtype, expected, what);
    out[op.axis] += expected[op.axis];
  }
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Pad& op) {
  expect_rank(0, op.begin.size(), "the input");
  expect_rank(0, op.end.size(), "the input");
  if (has(1)) expect_single(1, type(0).dtype, "the padding value");
  Shape out = shape(0);
  for (std::size_t axis = 0; axis < out.size(); ++axis) {
    require_at_least(op.begin[axis], 0, "a padding amount");
    require_at_least(op.end[axis], 0, "a padding amount");
    const Dim added = op.begin[axis] + op.end[axis];
    if (op.mode != Pad::Mode::constant) {
      require_at_least(out[axis], min(added, 1), "the length of a padded axis");
    }
    out[axis] += added;
  }
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Gather& op) {
  const int depth = op.depth.value_or(1);
  expect_axis(op.axis, 0);
  expect_axis(op.axis + depth - 1, 0);
  expect_dtype(1, DType::int64, "the index tensor");
  Shape positions = shape(1);
  if (op.depth) {
    expect_axis(0, 1);
    require_equal(positions.back(), depth, "the indices' last dimension");
    positions.pop_back();
  }
  Shape out = shape(0);
  const auto place = out.erase(out.begin() + op.axis, out.begin() + op.axis + depth);
  out.insert(place, positions.begin(), positions.end());
  result(type(0).dtype, out);
}

void ShapeInference::visit(const Scatter& op) {
  expect_function(op.reduction, 0);
  expect_dtype(1, DType::int64, "the index tensor");
  expect_axis(0, 1);
  Shape updates = shape(1);
  const std::int64_t depth = updates.back().value();
  if (depth > std::ssize(shape(0))) {
    invalid("each index has {} coordinates, but the data has the shape {}", depth, shape(0));
  }
  updates.pop_back();
  updates.insert(updates.end(), shape(0).begin() + depth, shape(0).end());
  expect_rank(2, updates.size(), "the update tensor");
  expect_type(2, type(0).dtype, updates, "the update tensor");
  result(type(0).dtype, shape(0));
}

}  // namespace nnc
