// A typed value of a graph under construction, with the operations that build on it:
//
//   Expr centered = x - reduce(Fn::Mean, x, {-1});
//
// Here, unlike in the op classes, a negative axis counts from the end.
#pragma once

#include <vector>

#include "core/ir/graph.h"
#include "core/ir/ops.h"

namespace nnc {

class Builder;

class Expr {
 public:
  Expr() = default;  // an omitted input; using one is an error that says so
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  Builder& builder() const;
  Value* value() const { return value_; }

  Structure structure() const;
  // These three are errors unless it is a sequence.
  std::int64_t length() const;
  Expr element(std::int64_t index) const;
  std::vector<Expr> elements() const;

  DType dtype() const;       // of a tensor, or of a sequence's elements
  const Type& type() const;  // an error unless it is a tensor
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  int axis(std::int64_t axis) const { return normalize_axis(axis, rank()); }
  const Dim& dim(std::int64_t axis) const { return shape()[this->axis(axis)]; }
  Dim size() const { return product(shape()); }
  const Tensor* constant() const;  // null if it is not one

  // An error outside [-rank, rank).
  static int normalize_axis(std::int64_t axis, int rank);

 private:
  const Value& checked() const;

  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

using Exprs = std::vector<Expr>;

// A scalar constant of x's type.
Expr scalar_like(const Expr& x, double value);

Expr unary(Fn function, const Expr& x, float alpha = 0, float beta = 0);
Expr unary(const Activation& function, const Expr& x);
Expr binary(Fn function, const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr cast(const Expr& x, DType to);
Expr reduce(Fn function, const Expr& x, const Extents& axes, bool keep_axes = true);
Expr matmul(const Expr& a, const Expr& b);  // as NumPy's, so vectors too

Expr operator-(const Expr& x);
#define NNC_EXPR_OPERATOR(symbol, function)                                                    \
  inline Expr operator symbol(const Expr& a, const Expr& b) { return binary(function, a, b); } \
  inline Expr operator symbol(const Expr& a, double b) { return a symbol scalar_like(a, b); }  \
  inline Expr operator symbol(double a, const Expr& b) { return scalar_like(b, a) symbol b; }
NNC_EXPR_OPERATOR(+, Fn::Sum)
NNC_EXPR_OPERATOR(-, Fn::Sub)
NNC_EXPR_OPERATOR(*, Fn::Prod)
NNC_EXPR_OPERATOR(/, Fn::Div)
NNC_EXPR_OPERATOR(<, Fn::Less)
NNC_EXPR_OPERATOR(<=, Fn::LessOrEqual)
#undef NNC_EXPR_OPERATOR

Expr reshape(const Expr& x, Shape shape);  // every dimension is spelled out: no 0 or -1 shorthand
Expr squeeze(const Expr& x, const Extents& axes);
Expr unsqueeze(const Expr& x, const Extents& axes);  // axes of the result
Expr transpose(const Expr& x, Extents permutation);
Expr move_axis(const Expr& x, std::int64_t from, std::int64_t to);
Expr slice(const Expr& x, std::int64_t axis, Dim start, Dim extent, std::int64_t step = 1);
Expr element(const Expr& x, std::int64_t axis, Dim index);  // drops the axis
Expr reverse(const Expr& x, std::int64_t axis);
Expr expand(const Expr& x, Shape shape);
Expr concat(const Exprs& parts, std::int64_t axis);
Expr stack(const Exprs& parts, std::int64_t axis);
Expr gather(const Expr& x, const Expr& indices, std::int64_t axis);  // indices of any integer type
Expr appended(const Expr& sequence, const Expr& element);
// Where each element last occurs in a constant vector of integers or strings, or -1.
Expr search(const Expr& x, const Expr& keys);
// Negative amounts crop.
Expr pad(const Expr& x, const Shape& begin, const Shape& end, const Expr& value = {},
         Pad::Mode mode = Pad::Mode::constant);

}  // namespace nnc
