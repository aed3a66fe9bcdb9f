// Gradients of the ops that move elements: each gradient goes back to where its element came from.
#include "core/ops/basics.h"
#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

// x with its last axis joined to `axis`, as the inner one.
Expr merged_into(const Expr& x, int axis) {
  Shape shape = ops::subshape(x.shape(), 0, x.rank() - 1);
  shape[axis] *= x.dim(-1);
  return reshape(move_axis(x, -1, axis + 1), shape);
}

// x with `step - 1` zeros between its elements.
Expr spaced_out(const Expr& x, int axis, std::int64_t step) {
  if (step == 1) return x;
  const Expr spaced = merged_into(pad_axis(unsqueeze(x, {-1}), x.rank(), 0, step - 1), axis);
  return slice(spaced, axis, 0, max((x.dim(axis) - 1) * step + 1, 0));
}

// The gradient of padding one axis with the tensor's own elements.
Expr fold_borders(const Expr& g, const Pad& op, int axis, const Dim& length) {
  Builder& builder = g.builder();
  const Dim& before = op.begin[axis];
  const Dim& after = op.end[axis];
  const Expr inside = slice(g, axis, before, length);
  const Expr sources = pad(builder.iota(length), {before}, {after}, {}, op.mode);
  Adjoint sum(inside);
  sum.add(inside);
  for (const auto& [start, count] : {std::pair(Dim(0), before), {before + length, after}}) {
    if (count == 0) continue;
    sum.add(gathered(slice(g, axis, start, count), slice(sources, 0, start, count), {axis}));
  }
  return sum.total();
}

}  // namespace

Expr overlap_add(const Expr& gradient, const Windows& op, const Dim& length) {
  Builder& builder = gradient.builder();
  const Expr taps = merged_into(gradient, op.axis);
  if (op.dilation == 1 && op.size == op.stride) {
    return pad_axis(taps, op.axis, 0, length - taps.dim(op.axis));
  }
  const Expr starts = ops::iota_along(builder, gradient.dim(op.axis), 0, 2);
  const Expr sources = starts * builder.dim_scalar(op.stride) +
                       builder.iota(op.size) * builder.dim_scalar(op.dilation);
  Type type = taps.type();
  type.shape[op.axis] = length;
  Adjoint sum(builder, type);
  sum.add(gathered(taps, reshape(sources, {sources.size()}), {op.axis}));
  return sum.total();
}

void Rules::visit(const Expand&) { give(0, arriving()); }

void Rules::visit(const Reshape&) { give(0, reshape(arriving(), in(0).shape())); }

void Rules::visit(const Transpose& op) {
  Extents inverse(op.permutation.size());
  for (int axis = 0; axis < std::ssize(inverse); ++axis) inverse[op.permutation[axis]] = axis;
  give(0, transpose(arriving(), inverse));
}

void Rules::visit(const Slice& op) {
  const bool is_backward = op.step < 0;
  const Expr g = is_backward ? reverse(arriving(), op.axis) : arriving();
  const Dim lowest = is_backward ? op.start + (op.extent - 1) * op.step : op.start;
  adjoint(0).add_slice(op.axis, lowest, spaced_out(g, op.axis, std::abs(op.step)));
}

void Rules::visit(const Windows& op) {
  give(0, reshape(overlap_add(arriving(), op, in(0).dim(op.axis)), in(0).shape()));
}

void Rules::visit(const Concat& op) {
  Dim start = 0;
  for (std::size_t i = 0; i < step_.inputs.size(); ++i) {
    const Dim extent = in(i).dim(op.axis);
    if (wants(i)) give(i, reshape(slice(arriving(), op.axis, start, extent), in(i).shape()));
    start += extent;
  }
}

void Rules::visit(const Pad& op) {
  const Expr x = in(0);
  const bool is_constant = op.mode == Pad::Mode::constant;
  Expr g = arriving();
  if (wants(1) && is_constant) {
    const Expr inside = pad(builder().full(DType::boolean, x.shape(), 1), op.begin, op.end);
    const Expr border = select(inside, scalar_like(g, 0), g);
    give(1, reshape(reduce(Fn::Sum, border, ops::axis_range(0, g.rank())), in(1).shape()));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    g = is_constant ? slice(g, axis, op.begin[axis], x.dim(axis))
                    : fold_borders(g, op, axis, x.dim(axis));
  }
  give(0, g);
}

void Rules::visit(const Gather& op) {
  if (wants(0)) adjoint(0).add(gathered(arriving(), in(1), op));
}

void Rules::visit(const TopK& op) {
  const Expr x = move_axis(in(0), op.axis, -1);
  const Dim rows = ops::size_of_axes(x, 0, x.rank() - 1);
  const auto by_row = [&](const Expr& y) {
    return reshape(move_axis(y, op.axis, -1), {rows, op.k});
  };
  const Expr starts = ops::iota_along(builder(), rows, 0, 2) * builder().dim_scalar(x.dim(-1));
  Adjoint flat(builder(), {x.dtype(), {x.size()}});
  flat.add(gathered(by_row(arriving()), starts + by_row(out(1)), {}));
  give(0, move_axis(reshape(flat.total(), x.shape()), -1, op.axis));
}

}  // namespace nnc::gradients
