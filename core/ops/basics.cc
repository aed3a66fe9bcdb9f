#include "core/ops/basics.h"

#include <algorithm>

#include "core/ir/weights.h"

namespace nnc::ops {

Extents axis_range(std::int64_t first, std::int64_t last) {
  Extents axes;
  for (std::int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Extents normalize_axes(const Extents& axes, int rank) {
  Extents normalized;
  for (const std::int64_t axis : axes) {
    const int index = Expr::normalize_axis(axis, rank);
    if (std::ranges::count(normalized, index) > 0) {
      invalid("axis {} is repeated in {}", index, to_string(axes));
    }
    normalized.push_back(index);
  }
  return normalized;
}

Shape subshape(const Shape& shape, std::size_t first, std::size_t last) {
  if (first > last || last > shape.size()) invalid("shape {} has too few dimensions", shape);
  const auto part = std::span(shape).subspan(first, last - first);
  return {part.begin(), part.end()};
}

Dim size_of_axes(const Expr& x, int first, int last) {
  return product(subshape(x.shape(), first, last));
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void expect_rank(const Expr& x, int rank, std::string_view what) {
  if (x.rank() != rank) invalid("{} must have rank {}, but is {}", what, rank, x.type());
}

void expect_rank_at_least(const Expr& x, int rank, std::string_view what) {
  if (x.rank() < rank) invalid("{} must have rank {} or more, but is {}", what, rank, x.type());
}

void expect_float(const Expr& x, std::string_view what) {
  if (!is_float(x.dtype())) invalid("{} must hold floats, but is {}", what, x.type());
}

void expect_integer(const Expr& x, std::string_view what) {
  if (!is_integer(x.dtype())) invalid("{} must hold integers, but is {}", what, x.type());
}

void expect_shape(const Expr& x, const Shape& shape, std::string_view what) {
  expect_rank(x, static_cast<int>(shape.size()), what);
  for (int i = 0; i < x.rank(); ++i) {
    x.builder().require_equal(x.dim(i), shape[i], fmt::format("dimension {} of {}", i, what));
  }
}

void expect_count(std::size_t found, std::size_t expected, std::string_view what) {
  if (found != expected) invalid("{} must have {} values, but has {}", what, expected, found);
}

Expr expect_broadcast_to(const Expr& x, const Shape& shape, std::string_view what) {
  if (x.shape().size() > shape.size()) {
    invalid("{} is {}, which does not broadcast to {}", what, x.type(), shape);
  }
  Shape stretched = x.shape();
  for (int i = 0; i < x.rank(); ++i) {
    const Dim& size = shape[shape.size() - stretched.size() + i];
    if (x.dim(i) == 1) continue;
    if (may_stretch(x.dim(i), size)) stretched[i] = size;
    x.builder().require_equal(stretched[i], size, fmt::format("dimension {} of {}", i, what));
  }
  return expand(x, stretched);
}

std::int64_t positive(std::int64_t value, std::string_view what) {
  if (value <= 0) invalid("{} must be positive, but is {}", what, value);
  return value;
}

Expr as_scalar(const Expr& x, std::string_view what) {
  if (!x) return x;
  x.builder().require_equal(x.size(), 1, fmt::format("the size of {}", what));
  return reshape(x, {});
}

Dim single_dim(const Expr& x, std::string_view what) {
  expect_integer(x, what);
  return x.builder().dims(reshape(as_scalar(x, what), {1})).at(0);
}

std::int64_t single_integer(const Expr& x, std::string_view what) {
  expect_integer(x, what);
  return x.builder().decide_integers(as_scalar(x, what)).at(0);
}

Shape dim_list(const Expr& x, std::string_view what) {
  expect_integer(x, what);
  return x.builder().dims(flattened(x));
}

Expr iota_along(Builder& builder, const Dim& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape.at(axis) = count;
  return reshape(builder.iota(count), shape);
}

Expr widened(const Expr& x) {
  return is_float(x.dtype()) && !is_native(x.dtype()) ? cast(x, DType::float32) : x;
}

Expr stated_cast(const Expr& x, Cast how) {
  how.is_stated = is_half(how.to) && !how.bitwise;
  return x.builder().emit(how, {x});
}

Expr as_float(const Expr& x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::float64); }
Expr flattened(const Expr& x) { return reshape(x, {x.size()}); }

Expr dim_as(DType dtype, Builder& builder, const Dim& dim) {
  return cast(builder.dim_scalar(dim), dtype);
}

Expr equals(const Expr& x, double value) { return binary(Fn::Equal, x, scalar_like(x, value)); }
Expr both(const Expr& a, const Expr& b) { return binary(Fn::Min, a, b); }

}  // namespace nnc::ops
