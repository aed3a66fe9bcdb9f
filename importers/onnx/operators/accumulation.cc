// Running sums and products, and the determinant, which is a running product of pivots.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

template <Fn kFunction>
Translation import_cumulative(NodeReader& node) {
  const bool exclusive = node.flag("exclusive");
  const bool backward = node.flag("reverse");
  return [=](Builder& builder, const Exprs& in) {
    const int axis = in[0].axis(single_integer(in[1], "axis"));
    Expr x = backward ? reverse(in[0], axis) : in[0];
    if (exclusive) {
      const Shape none(x.rank(), 0);
      Shape shift = none;
      shift[axis] = 1;
      x = slice(pad(x, shift, none, scalar_like(x, kFunction == Fn::Prod)), axis, 0, x.dim(axis));
    }
    const Expr y = builder.emit(Cumulative{kFunction, axis}, {x});
    return backward ? reverse(y, axis) : y;
  };
}

// One step of Gaussian elimination on a [batch, n, n], with the first column's largest element as
// the pivot. Gives its signed factor of the determinant [batch, 1, 1], and the n - 1 rows left.
std::pair<Expr, Expr> eliminate(const Expr& a) {
  Builder& builder = a.builder();
  const Dim rest = a.dim(1) - 1;
  const Expr best = builder.emit(ArgReduce{Fn::Max, 1}, {unary(Fn::Abs, slice(a, 2, 0, 1))});
  const Expr pivot_row = gather_elements(a, expand(best, {a.dim(0), 1, a.dim(2)}), 1);
  const Expr pivot = slice(pivot_row, 2, 0, 1);
  const Expr is_swapped = binary(Fn::Equal, iota_along(builder, rest, 1, 3) + 1, best);
  const Expr others = select(is_swapped, slice(a, 1, 0, 1), slice(a, 1, 1, rest));

  const Expr is_singular = binary(Fn::Equal, pivot, scalar_like(a, 0));
  const Expr multiples = slice(others, 2, 0, 1) / select(is_singular, scalar_like(a, 1), pivot);
  return {select(0 < best, -pivot, pivot),
          slice(others, 2, 1, rest) - multiples * slice(pivot_row, 2, 1, rest)};
}

// Square matrices continued by ones on the diagonal, which keeps their determinants.
Expr grown_to(const Expr& x, std::int64_t order) {
  if (x.dim(-1) == order) return x;
  Builder& builder = x.builder();
  const Shape more = joined(Shape(x.rank() - 2, 0), Shape(2, order - x.dim(-1)));
  const Expr row = iota_along(builder, order, 0, 2);
  const Expr is_one = binary(Fn::Min, binary(Fn::Equal, row, builder.iota(order)),
                             builder.dim_scalar(x.dim(-1)) <= row);
  return pad(x, Shape(x.rank(), 0), more) + cast(is_one, x.dtype());
}

Translation import_det(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    const Expr& x = in[0];
    expect_float(x, "the input");
    builder.require_equal(x.dim(-2), x.dim(-1), "the number of rows");
    const std::int64_t order = x.dim(-1).range().max;
    if (order > builder.options().limits.max_unroll) {
      over_limit("matrices of order {} take more steps than --max-unroll; bound it with --dim",
                 x.dim(-1));
    }
    const Shape batch = subshape(x.shape(), 0, x.rank() - 2);
    Expr matrices =
        reshape(grown_to(cast(x, DType::float64), order), {product(batch), order, order});
    Expr determinant = builder.full(DType::float64, {product(batch), 1, 1}, 1);
    for (std::int64_t step = 0; step < order; ++step) {
      const auto [factor, rest] = eliminate(matrices);
      determinant = determinant * factor;
      matrices = rest;
    }
    return cast(reshape(determinant, batch), x.dtype());
  };
}

constexpr Operator kAccumulationOperators[] = {
    {"CumProd", 26, {2, 2}, 1, import_cumulative<Fn::Prod>},
    {"CumSum", 11, {2, 2}, 1, import_cumulative<Fn::Sum>},
    {"Det", 11, {1, 1}, 1, import_det, "a symbolic order costs as much as its bound"},
};

}  // namespace

OperatorTable accumulation_operators() { return kAccumulationOperators; }

}  // namespace nnc::importer
