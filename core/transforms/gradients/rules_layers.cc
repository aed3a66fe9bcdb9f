// Gradients of the products and the sliding windows.
#include <cmath>

#include "core/ops/basics.h"
#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

Expr flipped(const Expr& matrices) { return move_axis(matrices, -1, -2); }

Expr as_rows(const Expr& x) {
  return reshape(x, {ops::size_of_axes(x, 0, x.rank() - 1), x.dim(-1)});
}

Windows along(const Window& window, int axis) {
  const int i = axis - kFirstSpatialAxis;
  return {axis, window.kernel[i], window.strides[i], window.dilations[i]};
}

// How far the last of `count` windows reaches past the end of an axis of this length.
Dim overhang(const Window& window, int axis, const Dim& count, const Dim& length) {
  const int i = axis - kFirstSpatialAxis;
  return (count - 1) * window.strides[i] + window.span(i) - window.pads_begin[i] - length;
}

// x with `padding` wherever the windows for a result of this shape reach outside it.
Expr padded_for(const Expr& x, const Window& window, const Shape& result, const Expr& padding) {
  Shape begin(x.rank());
  Shape end(x.rank());
  for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
    begin[axis] = window.pads_begin[axis - kFirstSpatialAxis];
    end[axis] = max(overhang(window, axis, result[axis], x.dim(axis)), 0);
  }
  return pad(x, begin, end, padding);
}

// A view of those windows: [N, C, the result's spatial axes..., kernel...].
Expr taps_of(Expr padded, const Window& window, const Shape& result) {
  for (int axis = kFirstSpatialAxis; axis < std::ssize(result); ++axis) {
    padded = slice(padded.builder().emit(along(window, axis), {padded}), axis, 0, result[axis]);
  }
  return padded;
}

// For the weights [M, C / groups, kernel...] that take `x` [N, C, ...] to a result with the
// gradient `g` [N, M, ...]: in each group, one product that sums over the batch and the positions.
Expr filter_gradient(const Expr& x, const Expr& g, const Conv& op) {
  // [C * taps, N * positions, ...], gathered one axis at a time so that no copy walks many.
  Expr taps = move_axis(padded_for(x, op.window, g.shape(), {}), 0, 1);
  for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
    Windows windows = along(op.window, axis);
    windows.axis = kFirstSpatialAxis;
    const Shape merged{taps.dim(0) * windows.size, taps.dim(1) * g.dim(axis)};
    const Shape later = ops::subshape(taps.shape(), windows.axis + 1, taps.rank());
    taps = slice(x.builder().emit(windows, {taps}), windows.axis, 0, g.dim(axis));
    taps = reshape(move_axis(taps, -1, 1), ops::joined(merged, later));
  }
  const Shape filter = ops::joined({x.dim(1) / op.groups}, to_shape(op.window.kernel));
  const Dim positions = taps.dim(1);
  const Expr columns = reshape(move_axis(g, 1, -1), {positions, op.groups, g.dim(1) / op.groups});
  const Expr sums =
      matmul(reshape(taps, {op.groups, product(filter), positions}), move_axis(columns, 1, 0));
  return reshape(flipped(sums), ops::joined({g.dim(1)}, filter));
}

// Keeps each window's gradient at its first largest tap.
Expr at_first_maximum(const Expr& taps, const Expr& g) {
  Builder& builder = g.builder();
  const Dim count = ops::size_of_axes(taps, g.rank(), taps.rank());
  const Expr flat = reshape(taps, ops::joined(g.shape(), {count}));
  const Expr first = builder.emit(ArgReduce{Fn::Max, g.rank()}, {flat});
  const Expr is_first = binary(Fn::Equal, first, builder.iota(count));
  return reshape(select(is_first, unsqueeze(g, {-1}), scalar_like(g, 0)), taps.shape());
}

// What each tap counts for in its window's mean, whatever the op does about padding.
Expr share_of_mean(const Pool& op, const Expr& x) {
  Shape image = x.shape();
  image[0] = image[1] = 1;
  const Expr ones = x.builder().full(x.dtype(), image, 1);
  return x.builder().emit(op, {ones}) / x.builder().emit(Pool{Fn::Sum, op.window, op.ceil}, {ones});
}

}  // namespace

template <class Layer>
Expr Rules::through_epilogue(Layer op, int channel_axis) const {
  enum { kAddedBias = 2, kResidual };
  const Activation activation = std::exchange(op.activation, {});
  const Expr sum = activation.fn == Fn::Identity ? out() : builder().emit(op, step_.inputs);
  const Expr g = chain_rule(activation, {sum}, 0, out(), arriving());
  if (!g) return g;
  give_by_channel(kAddedBias, g, channel_axis);
  give(kResidual, g);
  return g;
}

void Rules::visit(const MatMul&) {
  if (wants(0)) give(0, matmul(arriving(), flipped(in(1))));
  if (wants(1)) give(1, matmul(flipped(in(0)), arriving()));
}

void Rules::visit(const FullyConnected& op) {
  const Expr g = through_epilogue(op, out().rank() - 1);
  if (!g) return;
  if (wants(0)) give(0, builder().emit(FullyConnected{!op.transposed_weights}, {g, in(1)}));
  if (!wants(1)) return;
  Summands products{.first = as_rows(in(0)), .second = as_rows(g)};
  if (op.transposed_weights) std::swap(products.first, products.second);
  adjoint(1).add(products);
}

// A convolution and its transpose are each other's gradient, with the same weights.
void Rules::visit(const Conv& op) {
  const Expr x = in(0);
  const Expr g = through_epilogue(op, 1);
  if (!g) return;
  if (wants(0)) {
    Conv back{op.window, op.groups, !op.transposed};
    for (int axis = kFirstSpatialAxis; axis < x.rank() && back.transposed; ++axis) {
      back.window.pads_end[axis - kFirstSpatialAxis] =
          overhang(op.window, axis, g.dim(axis), x.dim(axis));
    }
    give(0, reshape(builder().emit(back, {g, in(1)}), x.shape()));
  }
  if (wants(1)) give(1, op.transposed ? filter_gradient(g, x, op) : filter_gradient(x, g, op));
}

void Rules::visit(const Pool& op) {
  const Expr x = in(0);
  const Shape& result = out().shape();
  const Expr padded = padded_for(x, op.window, result, scalar_like(x, -HUGE_VAL));
  const Expr taps = taps_of(padded, op.window, result);

  Expr g = op.function == Fn::Mean ? arriving() * share_of_mean(op, x) : arriving();
  g = op.function == Fn::Max
          ? at_first_maximum(taps, g)
          : expand(unsqueeze(g, ops::axis_range(x.rank(), taps.rank())), taps.shape());
  for (int axis = x.rank() - 1; axis >= kFirstSpatialAxis; --axis) {
    const Dim& before = op.window.pads_begin[axis - kFirstSpatialAxis];
    g = overlap_add(g, along(op.window, axis), padded.dim(axis));
    g = pad_axis(g, axis, -before, x.dim(axis) + before - padded.dim(axis));
  }
  give(0, reshape(g, x.shape()));
}

}  // namespace nnc::gradients
