// Small builders that several families of operators use.
#pragma once

#include "importers/onnx/operator.h"

namespace nnc::importer {

// An operator without attributes that is one scalar function.
Translation translate_unary(const Activation& function);
template <Fn kFunction>
Translation import_unary(NodeReader&) {
  return translate_unary({kFunction});
}

// first, first + 1, ..., last - 1
Extents axis_range(std::int64_t first, std::int64_t last);
// Each in [0, rank), in the order given. A repeated axis is an error.
Extents normalize_axes(const Extents& axes, int rank);
Shape subshape(const Shape& shape, std::size_t first, std::size_t last);
Shape joined(Shape front, const Shape& back);

// Each is an error that names `what`.
void expect_rank(const Expr& x, int rank, std::string_view what);
void expect_rank_at_least(const Expr& x, int rank, std::string_view what);
void expect_shape(const Expr& x, const Shape& shape, std::string_view what);
void expect_float(const Expr& x, std::string_view what);
void expect_integer(const Expr& x, std::string_view what);
void expect_count(std::size_t found, std::size_t expected, std::string_view what);
// Gives x, which must broadcast to `shape` without enlarging it.
Expr expect_broadcast_to(const Expr& x, const Shape& shape, std::string_view what);
std::int64_t positive(std::int64_t value, std::string_view what);  // gives `value`

// The one element of x, with rank 0.
Expr as_scalar(const Expr& x, std::string_view what);
// The one element of an integer tensor: as a dimension, which may be symbolic, or decided.
Dim single_dim(const Expr& x, std::string_view what);
std::int64_t single_integer(const Expr& x, std::string_view what);
// All elements of an integer tensor, as dimensions.
Shape dim_list(const Expr& x, std::string_view what);

// A list that older opsets give as an attribute and newer ones as an input.
std::optional<Extents> attribute_or_input(const std::optional<Extents>& attribute,
                                          const Expr& input);

// The int64 values 0, 1, ..., count - 1 along one axis of `rank` axes. The others have extent 1.
Expr iota_along(Builder& builder, const Dim& count, int axis, int rank);
// x in float32 if its type is a narrower float, so that a formula of several steps rounds once.
Expr widened(const Expr& x);

// Consecutive parts of these sizes, which must add up to the whole axis.
Exprs split(const Expr& x, std::int64_t axis, const Shape& sizes);

// x[..., indices[i, j, k], ...] along `axis`, and its counterpart: ONNX's GatherElements and
// ScatterElements.
Expr gather_elements(const Expr& x, const Expr& indices, std::int64_t axis);
Expr scatter_elements(const Expr& x, const Expr& indices, const Expr& updates, std::int64_t axis,
                      Fn reduction = Fn::Identity);

}  // namespace nnc::importer
