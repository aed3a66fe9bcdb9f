#include "core/builder/expr.h"

#include <algorithm>
#include <numeric>

#include "core/builder/builder.h"

namespace nnc {
namespace {

Extents sorted_axes(Extents axes, int rank) {
  for (std::int64_t& axis : axes) axis = Expr::normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (const auto repeated = std::ranges::adjacent_find(axes); repeated != axes.end()) {
    invalid("axis {} is listed twice", *repeated);
  }
  return axes;
}

}  // namespace

const Value& Expr::checked() const {
  if (!value_) invalid("a required input was omitted");
  return *value_;
}

Builder& Expr::builder() const {
  checked();
  return *builder_;
}

Structure Expr::structure() const { return checked().structure; }

std::int64_t Expr::length() const {
  if (structure() != Structure::sequence) invalid("{} must be a sequence", quote(value_->name));
  return value_->length;
}

Expr Expr::element(std::int64_t index) const {
  if (index >= length()) internal_error("a sequence was read past its end");
  return {*builder_, (*value_->elements)[index]};
}

std::vector<Expr> Expr::elements() const {
  Exprs elements(length());
  for (std::int64_t i = 0; i < length(); ++i) elements[i] = element(i);
  return elements;
}

DType Expr::dtype() const { return checked().type.dtype; }

const Type& Expr::type() const {
  if (structure() != Structure::tensor) invalid("{} must be a tensor", quote(value_->name));
  return value_->type;
}

const Tensor* Expr::constant() const {
  return value_ && value_->constant ? &*value_->constant : nullptr;
}

int Expr::normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    invalid("axis {} is out of range for a tensor of {} dimensions", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Expr scalar_like(const Expr& x, double value) { return x.builder().scalar(x.dtype(), value); }

Expr unary(Fn function, const Expr& x, float alpha, float beta) {
  return unary({function, alpha, beta}, x);
}

Expr unary(const Activation& function, const Expr& x) {
  return x.builder().emit(Unary{function}, {x});
}

Expr binary(Fn function, const Expr& a, const Expr& b) {
  return a.builder().emit(Elementwise{function}, {a, b});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return condition.builder().emit(Select{}, {condition, if_true, if_false});
}

Expr cast(const Expr& x, DType to) { return x.builder().emit(Cast{to}, {x}); }

Expr reduce(Fn function, const Expr& x, const Extents& axes, bool keep_axes) {
  const Expr reduced = x.builder().emit(Reduce{function, sorted_axes(axes, x.rank())}, {x});
  return keep_axes ? reduced : squeeze(reduced, axes);
}

Expr matmul(const Expr& a, const Expr& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    invalid("a matrix product takes no scalar, but got {} and {}", a.shape(), b.shape());
  }
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  return a.builder().emit(MatMul{}, {a, b});
}

Expr operator-(const Expr& x) { return unary(Fn::Neg, x); }

Expr reshape(const Expr& x, Shape shape) {
  return x.builder().emit(Reshape{std::move(shape)}, {x});
}

Expr squeeze(const Expr& x, const Extents& axes) {
  const Extents sorted = sorted_axes(axes, x.rank());
  Shape shape = x.shape();
  for (auto axis = sorted.rbegin(); axis != sorted.rend(); ++axis) {
    if (shape[*axis] != 1) {
      x.builder().require_equal(shape[*axis], 1, fmt::format("axis {} of {}", *axis, x.shape()));
    }
    shape.erase(shape.begin() + *axis);
  }
  return reshape(x, shape);
}

Expr unsqueeze(const Expr& x, const Extents& axes) {
  Shape shape = x.shape();
  for (const std::int64_t axis : sorted_axes(axes, x.rank() + static_cast<int>(axes.size()))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return reshape(x, shape);
}

Expr transpose(const Expr& x, Extents permutation) {
  for (std::int64_t& axis : permutation) axis = x.axis(axis);
  return x.builder().emit(Transpose{std::move(permutation)}, {x});
}

Expr move_axis(const Expr& x, std::int64_t from, std::int64_t to) {
  Extents order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Expr slice(const Expr& x, std::int64_t axis, Dim start, Dim extent, std::int64_t step) {
  if (extent == 0 || extent == 1) step = 1;
  return x.builder().emit(Slice{x.axis(axis), std::move(start), std::move(extent), step}, {x});
}

Expr element(const Expr& x, std::int64_t axis, Dim index) {
  return squeeze(slice(x, axis, std::move(index), 1), {axis});
}

Expr reverse(const Expr& x, std::int64_t axis) {
  return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Expr expand(const Expr& x, Shape shape) { return x.builder().emit(Expand{std::move(shape)}, {x}); }

Expr concat(const Exprs& parts, std::int64_t axis) {
  if (parts.empty()) invalid("there is nothing to concatenate");
  return parts[0].builder().emit(Concat{parts[0].axis(axis)}, parts);
}

Expr stack(const Exprs& parts, std::int64_t axis) {
  Exprs raised;
  for (const Expr& part : parts) raised.push_back(unsqueeze(part, {axis}));
  return concat(raised, axis);
}

Expr gather(const Expr& x, const Expr& indices, std::int64_t axis) {
  if (!is_integer(indices.dtype()))
    invalid("indices are {}, but must be integers", indices.dtype());
  return x.builder().emit(Gather{x.axis(axis)}, {x, cast(indices, DType::int64)});
}

Expr search(const Expr& x, const Expr& keys) { return x.builder().emit(Search{}, {x, keys}); }

Expr pad(const Expr& x, const Shape& begin, const Shape& end, const Expr& value, Pad::Mode mode) {
  if (begin.size() != x.shape().size() || end.size() != x.shape().size()) {
    invalid("pads must have {} values for the shape {}", 2 * x.rank(), x.shape());
  }
  Pad op{.mode = mode};
  Expr kept = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    op.begin.push_back(max(begin[axis], 0));
    op.end.push_back(max(end[axis], 0));
    const Dim cut_begin = op.begin.back() - begin[axis];
    const Dim cut_end = op.end.back() - end[axis];
    kept = slice(kept, axis, cut_begin, x.dim(axis) - cut_begin - cut_end);
  }
  return x.builder().emit(op, {kept, value});
}

}  // namespace nnc
