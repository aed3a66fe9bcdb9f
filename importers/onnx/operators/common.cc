#include "importers/onnx/operators/common.h"

#include <algorithm>

namespace nnc::importer {
namespace {

// x with the axes on each side of `axis` merged, and the coordinates of `indices` in it.
struct ElementAddresses {
  Expr x;
  Expr coordinates;
  int depth;
};

ElementAddresses address_elements(const Expr& x, const Expr& indices, int axis) {
  Builder& builder = x.builder();
  expect_integer(indices, "indices");
  expect_rank(indices, x.rank(), "indices");
  Shape merged;
  Exprs coordinates;
  const auto merge = [&](int first, int last) {
    Expr position = builder.dim_scalar(0);
    for (int i = first; i < last; ++i) {
      builder.require_at_least(x.dim(i), indices.dim(i), "a dimension of the data");
      position = position * builder.dim_scalar(x.dim(i)) +
                 iota_along(builder, indices.dim(i), i, x.rank());
    }
    const Dim extent = product(subshape(x.shape(), first, last));
    if (extent == 1) return;
    merged.push_back(extent);
    coordinates.push_back(expand(position, indices.shape()));
  };
  merge(0, axis);
  merged.push_back(x.dim(axis));
  coordinates.push_back(cast(indices, DType::int64));
  merge(axis + 1, x.rank());
  return {reshape(x, merged), stack(coordinates, indices.rank()), static_cast<int>(merged.size())};
}

}  // namespace

Translation translate_unary(const Activation& function) {
  return [=](const Exprs& in) { return unary(function, in[0]); };
}

Extents axis_range(std::int64_t first, std::int64_t last) {
  Extents axes;
  for (std::int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Extents normalize_axes(const Extents& axes, int rank) {
  Extents normalized;
  for (const std::int64_t axis : axes) {
    const int index = Expr::normalize_axis(axis, rank);
    if (std::find(normalized.begin(), normalized.end(), index) != normalized.end()) {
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
  const std::size_t skipped = shape.size() - x.shape().size();
  for (int i = 0; i < x.rank(); ++i) {
    if (x.dim(i) == 1) continue;
    x.builder().require_equal(x.dim(i), shape[skipped + i],
                              fmt::format("dimension {} of {}", i, what));
  }
  return x;
}

std::int64_t positive(std::int64_t value, std::string_view what) {
  if (value <= 0) invalid("{} must be positive, but is {}", what, value);
  return value;
}

Expr as_scalar(const Expr& x, std::string_view what) {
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
  return x.builder().dims(reshape(x, {x.size()}));
}

std::optional<Extents> attribute_or_input(const std::optional<Extents>& attribute,
                                          const Expr& input) {
  if (!input) return attribute;
  if (attribute) invalid("a list is given both as an attribute and as an input");
  if (input.size() == 0) return Extents{};
  expect_integer(input, "a list of axes or sizes");
  return input.builder().decide_integers(input);
}

Expr iota_along(Builder& builder, const Dim& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape.at(axis) = count;
  return reshape(builder.iota(count), shape);
}

Expr widened(const Expr& x) {
  return is_float(x.dtype()) && !is_native(x.dtype()) ? cast(x, DType::float32) : x;
}

Exprs split(const Expr& x, std::int64_t axis, const Shape& sizes) {
  Dim total = 0;
  for (const Dim& size : sizes) total += size;
  x.builder().require_equal(total, x.dim(axis), "the sum of the sizes of the parts");
  Exprs parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

Expr gather_elements(const Expr& x, const Expr& indices, std::int64_t axis) {
  const auto [data, coordinates, depth] = address_elements(x, indices, x.axis(axis));
  if (depth == 1) return gather(data, indices, 0);
  return x.builder().emit(Gather{.axis = 0, .depth = depth}, {data, coordinates});
}

Expr scatter_elements(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                      Fn reduction) {
  const auto [data, coordinates, depth] = address_elements(x, indices, x.axis(axis));
  return reshape(x.builder().emit(Scatter{reduction}, {data, coordinates, updates}), x.shape());
}

}  // namespace nnc::importer
