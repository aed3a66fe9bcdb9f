#include "core/ops/matrix.h"

#include <utility>

#include "core/ops/indexing.h"
#include "core/ops/reduction.h"

namespace nnc::ops {
namespace {

// In a type that leaves the rounding to the end.
Expr scaled(const Expr& x, float factor) {
  return factor == 1 ? as_float(x) : as_float(x) * factor;
}

// One step of Gaussian elimination on a [batch, n, n], with the first column's largest element as
// the pivot. Gives its signed factor of the determinant [batch, 1, 1], and the n - 1 rows left.
std::pair<Expr, Expr> eliminate(const Expr& a) {
  Builder& builder = a.builder();
  const Dim rest = a.dim(1) - 1;
  const Expr best = arg_reduce(unary(Fn::Abs, slice(a, 2, 0, 1)), Fn::Max, 1, true);
  const Expr pivot_row = gather_elements(a, expand(best, {a.dim(0), 1, a.dim(2)}), 1);
  const Expr pivot = slice(pivot_row, 2, 0, 1);
  const Expr is_swapped = binary(Fn::Equal, iota_along(builder, rest, 1, 3) + 1, best);
  const Expr others = select(is_swapped, slice(a, 1, 0, 1), slice(a, 1, 1, rest));

  const Expr multiples =
      slice(others, 2, 0, 1) / select(equals(pivot, 0), scalar_like(a, 1), pivot);
  return {select(0 < best, -pivot, pivot),
          slice(others, 2, 1, rest) - multiples * slice(pivot_row, 2, 1, rest)};
}

// Where the first column of a [batch, n, n] is all zeros, the largest takes its place. Elimination
// then meets a zero pivot last, which the gradient of a singular matrix's determinant needs.
Expr with_zero_column_later(const Expr& a) {
  const Expr sizes = reduce(Fn::Max, unary(Fn::Abs, a), {1});
  const Expr largest = arg_reduce(sizes, Fn::Max, 2, true);
  const Expr best = select(equals(slice(sizes, 2, 0, 1), 0), largest, scalar_like(largest, 0));
  const Expr column = gather_elements(a, expand(best, {a.dim(0), a.dim(1), 1}), 2);
  const Expr position = iota_along(a.builder(), a.dim(2), 2, 3);
  // Negating one of the two keeps the determinant's sign.
  return select(equals(position, 0), column,
                select(binary(Fn::Equal, position, best), -slice(a, 2, 0, 1), a));
}

// Square matrices continued by ones on the diagonal, which keeps their determinants.
Expr grown_to(const Expr& x, std::int64_t order) {
  if (x.dim(-1) == order) return x;
  Builder& builder = x.builder();
  const Shape more = joined(Shape(x.rank() - 2, 0), Shape(2, order - x.dim(-1)));
  const Expr row = iota_along(builder, order, 0, 2);
  const Expr is_one =
      both(binary(Fn::Equal, row, builder.iota(order)), builder.dim_scalar(x.dim(-1)) <= row);
  return pad(x, Shape(x.rank(), 0), more) + cast(is_one, x.dtype());
}

}  // namespace

Expr gemm(Expr a, const Expr& b, Expr c, const Gemm& how) {
  expect_rank(a, 2, "A");
  expect_rank(b, 2, "B");
  if (how.transpose_a) a = transpose(a, {1, 0});
  const Dim& columns = b.dim(how.transpose_b ? 0 : 1);
  if (how.beta == 0) c = {};
  if (c) c = expect_broadcast_to(c, {a.dim(0), columns}, "C");
  for (const Expr& other : {b, c}) {
    if (!other || other.dtype() == a.dtype()) continue;
    invalid("the inputs are {} and {}, but must have one type", a.dtype(), other.dtype());
  }

  Expr products;
  if (is_float(a.dtype())) {
    const bool c_is_bias = c && (c.rank() < 2 || c.dim(0) == 1) && how.alpha == 1;
    const Expr bias =
        c_is_bias ? expand(flattened(scaled(std::exchange(c, {}), how.beta)), {columns}) : Expr();
    products = a.builder().emit(FullyConnected{how.transpose_b}, {widened(a), widened(b), bias});
  } else {
    products = matmul(a, how.transpose_b ? transpose(b, {1, 0}) : b);
    // Float64 would not hold every int64.
    if (how.alpha == 1 && (!c || how.beta == 1)) return c ? products + c : products;
  }
  const Expr y = scaled(products, how.alpha);
  return cast(c ? y + scaled(c, how.beta) : y, a.dtype());
}

Expr batched_gemm(Expr a, const Expr& b, Expr c, Gemm how) {
  if (a.rank() == 2) return gemm(a, b, c, how);
  expect_rank_at_least(a, 1, "A");
  expect_rank(b, 2, "B");
  if (std::exchange(how.transpose_a, false) && a.rank() > 1) a = move_axis(a, -1, -2);
  const Shape shape =
      joined(subshape(a.shape(), 0, a.rank() - 1), {b.dim(how.transpose_b ? 0 : 1)});
  const Dim rows = size_of_axes(a, 0, a.rank() - 1);
  if (c && c.rank() > 1)
    c = reshape(expand(expect_broadcast_to(c, shape, "C"), shape), {rows, shape.back()});
  return reshape(gemm(reshape(a, {rows, a.dim(-1)}), b, c, how), shape);
}

Expr determinant(const Expr& x) {
  Builder& builder = x.builder();
  expect_float(x, "the input");
  builder.require_equal(x.dim(-2), x.dim(-1), "the number of rows");
  const std::int64_t order = x.dim(-1).range().max;
  if (order > builder.options().limits.max_unroll) {
    over_limit("matrices of order {} take more steps than --max-unroll; bound it with --dim",
               x.dim(-1));
  }
  const Shape batch = subshape(x.shape(), 0, x.rank() - 2);
  Expr matrices = reshape(grown_to(cast(x, DType::float64), order), {product(batch), order, order});
  Expr result = builder.full(DType::float64, {product(batch), 1, 1}, 1);
  for (std::int64_t step = 0; step < order; ++step) {
    const auto [factor, rest] = eliminate(with_zero_column_later(matrices));
    result = result * factor;
    matrices = rest;
  }
  return cast(reshape(result, batch), x.dtype());
}

}  // namespace nnc::ops
