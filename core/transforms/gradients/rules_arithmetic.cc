// Gradients of the elementwise ops, the reductions and the normalizations.
#include <array>

#include "core/ops/basics.h"
#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

Expr is_zero(const Expr& x) { return ops::equals(x, 0); }

// Some elements of a reduction, and how to combine any tensors like them into its groups and read
// each element's group again. A Reduce has one tensor of operands, and a Scatter two.
struct Grouping {
  Exprs operands;
  std::function<Expr(Fn, const Exprs&)> combine;
  std::function<Expr(const Expr& groups, std::size_t which)> spread;

  Expr combined(Fn function, const std::function<Expr(std::size_t which)>& each) const {
    Exprs parts;
    for (std::size_t i = 0; i < operands.size(); ++i) parts.push_back(each(i));
    return combine(function, parts);
  }
};

// The gradient of a Sum, Prod, Max or Min for one tensor of operands.
Expr through_reduction(Fn function, const Grouping& groups, std::size_t which, const Expr& y,
                       const Expr& gradient) {
  const Exprs& x = groups.operands;
  const auto as_count = [&](const Expr& mask) { return cast(mask, gradient.dtype()); };
  if (function == Fn::Sum) return groups.spread(gradient, which);
  if (function == Fn::Prod) {
    // The product of the others, which no zero may be divided out of.
    const auto nonzero = [&](std::size_t i) {
      return select(is_zero(x[i]), scalar_like(y, 1), x[i]);
    };
    const auto zeros = [&](std::size_t i) { return as_count(is_zero(x[i])); };
    const Expr other_zeros = groups.spread(groups.combined(Fn::Sum, zeros), which) - zeros(which);
    const Expr rest = groups.spread(gradient * groups.combined(Fn::Prod, nonzero), which);
    return only_where(is_zero(other_zeros), rest / nonzero(which));
  }
  // Elements that tie share the gradient.
  const auto wins = [&](std::size_t i) { return binary(Fn::Equal, x[i], groups.spread(y, i)); };
  const Expr winners = groups.combined(Fn::Sum, [&](std::size_t i) { return as_count(wins(i)); });
  return only_where(wins(which), groups.spread(gradient / winners, which));
}

Expr sum_from_the_end(const Expr& x, int axis) {
  return reverse(x.builder().emit(Cumulative{Fn::Sum, axis}, {reverse(x, axis)}), axis);
}

}  // namespace

void Rules::give_by_channel(std::size_t i, const Expr& gradient, int axis) const {
  if (!wants(i)) return;
  Extents others = ops::axis_range(0, gradient.rank());
  std::erase(others, axis);
  give(i, reduce(Fn::Sum, gradient, others, false));
}

void Rules::visit(const Unary& op) {
  give(0, chain_rule(op.function, step_.inputs, 0, out(), arriving()));
}

void Rules::visit(const Elementwise& op) {
  for (std::size_t i = 0; i < step_.inputs.size(); ++i) {
    if (wants(i)) give(i, chain_rule({op.function}, step_.inputs, i, out(), arriving()));
  }
}

void Rules::visit(const Select&) {
  give(1, only_where(in(0), arriving()));
  give(2, select(in(0), scalar_like(arriving(), 0), arriving()));
}

void Rules::visit(const Cast& op) {
  if (op.bitwise) unsupported("reading bits as another type has no gradient");
  if (!is_float(in(0).dtype())) return expect_no_disguised_floats(0);
  give(0, cast(arriving(), gradient_dtype(in(0).dtype())));
}

void Rules::visit(const Reduce& op) {
  const Expr x = in(0);
  const Grouping groups{
      {x},
      [&](Fn function, const Exprs& parts) { return reduce(function, parts[0], op.axes); },
      [&](const Expr& reduced, std::size_t) { return expand(reduced, x.shape()); }};
  if (op.function != Fn::Mean) {
    return give(0, through_reduction(op.function, groups, 0, out(), arriving()));
  }
  Dim count = 1;
  for (const std::int64_t axis : op.axes) count *= x.dim(axis);
  give(0, expand(arriving() / ops::dim_as(x.dtype(), builder(), count), x.shape()));
}

void Rules::visit(const Scatter& op) {
  const Expr indices = in(1);
  const int depth = static_cast<int>(indices.dim(-1).value());
  const auto read = [&](const Expr& x) { return builder().emit(Gather{0, depth}, {x, indices}); };
  const auto write = [&](Fn function, const Expr& x, const Expr& updates) {
    return builder().emit(Scatter{function}, {x, indices, updates});
  };
  const Expr& g = arriving();
  if (op.reduction != Fn::Identity) {
    const Grouping groups{
        {in(0), in(2)},
        [&](Fn function, const Exprs& parts) { return write(function, parts[0], parts[1]); },
        [&](const Expr& places, std::size_t which) { return which == 0 ? places : read(places); }};
    if (wants(0)) give(0, through_reduction(op.reduction, groups, 0, out(), g));
    if (wants(2)) give(2, through_reduction(op.reduction, groups, 1, out(), g));
    return;
  }
  if (wants(0)) give(0, write(Fn::Identity, g, zero_gradient(builder(), in(2).type())));
  if (!wants(2)) return;
  // Of several updates to one place, only the one that stays has an effect.
  const Shape updates = ops::subshape(indices.shape(), 0, indices.rank() - 1);
  if (product(updates) == 1) return give(2, read(g));
  const Expr numbers = reshape(builder().iota(product(updates)), updates);
  const Expr places = builder().full(DType::int64, ops::subshape(g.shape(), 0, depth), 0);
  const Expr stays = binary(Fn::Equal, read(write(Fn::Identity, places, numbers)), numbers);
  give(2, only_where(unsqueeze(stays, ops::axis_range(stays.rank(), in(2).rank())), read(g)));
}

void Rules::visit(const Cumulative& op) {
  const Expr& g = arriving();
  if (op.function == Fn::Sum) return give(0, sum_from_the_end(g, op.axis));
  // An element before the first zero can be divided out of the products. That zero itself needs the
  // products without it, and later elements change nothing.
  const Expr x = in(0);
  const Expr zeros = builder().emit(Cumulative{Fn::Sum, op.axis}, {cast(is_zero(x), x.dtype())});
  const Expr is_first_zero = ops::both(is_zero(x), ops::equals(zeros, 1));
  const Expr without = builder().emit(op, {select(is_first_zero, scalar_like(x, 1), x)});
  give(0, select(is_zero(zeros), sum_from_the_end(g * out(), op.axis) / x,
                 only_where(is_first_zero, sum_from_the_end(g * without, op.axis))));
}

// The transform's matrix is symmetric, so its adjoint is its conjugate.
void Rules::visit(const Fourier& op) {
  const Expr x = in(0);
  const Expr conjugating =
      builder().constant(Tensor::from_doubles(x.dtype(), {2}, std::array{1.0, -1.0}));
  const Expr bins = pad_axis(arriving() * conjugating, x.rank() - 2, 0, x.dim(-2) - op.bins);
  const Expr back = builder().emit(Fourier{x.dim(-2)}, {bins});
  give(0, x.dim(-1) == 1 ? slice(back, -1, 0, 1) : back * conjugating);
}

void Rules::visit(const Softmax& op) {
  const Expr& g = arriving();
  const Expr& y = out();
  give(0, op.log ? g - unary(Fn::Exp, y) * reduce(Fn::Sum, g, {op.axis})
                 : y * (g - reduce(Fn::Sum, g * y, {op.axis})));
}

void Rules::visit(const Normalize& op) {
  const auto mean = [&](const Expr& x) {
    return reduce(Fn::Mean, x, ops::axis_range(op.axis, x.rank()));
  };
  const auto centered = [&](const Expr& x) { return op.center ? x - mean(x) : x; };
  const Expr x = centered(in(0));
  const Expr deviation = unary(Fn::Sqrt, mean(x * x) + op.epsilon);
  const Expr normal = x / deviation;
  const Expr g = in(1) ? arriving() * in(1) : arriving();
  give(0, (centered(g) - normal * mean(g * normal)) / deviation);
  give(1, arriving() * normal);
  give(2, arriving());
}

void Rules::visit(const BiasScale& op) {
  give(0, arriving() * unsqueeze(in(1), ops::axis_range(1, in(0).rank() - op.axis)));
  give_by_channel(1, arriving() * in(0), op.axis);
  give_by_channel(2, arriving(), op.axis);
}

}  // namespace nnc::gradients
