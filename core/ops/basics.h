// What recipes are written with: lists of axes, checks of operands, and small builders.
//
// A recipe says an operator of any model format in the ops of the IR. It takes its tensors first,
// falsy where omitted, and then its attributes. It checks them all, and never sees a file's words.
#pragma once

#include "core/builder/builder.h"

namespace nnc::ops {

// first, first + 1, ..., last - 1
Extents axis_range(std::int64_t first, std::int64_t last);
// Each in [0, rank), in the order given. A repeated axis is an error.
Extents normalize_axes(const Extents& axes, int rank);
Shape subshape(const Shape& shape, std::size_t first, std::size_t last);
Dim size_of_axes(const Expr& x, int first, int last);  // of [first, last)
Shape joined(Shape front, const Shape& back);

// Each is an error that names `what`.
void expect_rank(const Expr& x, int rank, std::string_view what);
void expect_rank_at_least(const Expr& x, int rank, std::string_view what);
void expect_shape(const Expr& x, const Shape& shape, std::string_view what);
void expect_float(const Expr& x, std::string_view what);
void expect_integer(const Expr& x, std::string_view what);
void expect_count(std::size_t found, std::size_t expected, std::string_view what);
// Gives x, which must broadcast to `shape` without enlarging it, with its symbolic sizes stretched.
Expr expect_broadcast_to(const Expr& x, const Shape& shape, std::string_view what);
std::int64_t positive(std::int64_t value, std::string_view what);  // gives `value`

// The one element of x, with rank 0. An omitted x stays so.
Expr as_scalar(const Expr& x, std::string_view what);
// The one element of an integer tensor: as a dimension, which may be symbolic, or decided.
Dim single_dim(const Expr& x, std::string_view what);
std::int64_t single_integer(const Expr& x, std::string_view what);
// All elements of an integer tensor, as dimensions.
Shape dim_list(const Expr& x, std::string_view what);

// The int64 values 0, 1, ..., count - 1 along one axis of `rank` axes. The others have extent 1.
Expr iota_along(Builder& builder, const Dim& count, int axis, int rank);
// x in float32 if its type is a narrower float, so that a formula of several steps rounds once.
Expr widened(const Expr& x);
// A cast that the model spells out, whose rounding no optimization takes away.
Expr stated_cast(const Expr& x, Cast how);
Expr as_float(const Expr& x);  // widened, and integers in float64
Expr flattened(const Expr& x);
Expr dim_as(DType dtype, Builder& builder, const Dim& dim);  // a scalar
Expr equals(const Expr& x, double value);
Expr both(const Expr& a, const Expr& b);  // of booleans

}  // namespace nnc::ops
