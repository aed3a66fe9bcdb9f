// How an operator takes the streams: as one more axis, or as more rows of an axis that it has.
#include <algorithm>

#include "core/ir/traits.h"
#include "core/ops/basics.h"
#include "core/transforms/stacking/stacking.h"

namespace nnc {
namespace {

using Stacked = std::optional<Exprs>;

// ---- As one more axis

// Operands that broadcast together line up from their last axes, so the streams need a place.
Exprs lined_up_for_streams(const StackedSite& site) {
  const std::size_t rank = site.node.outputs[0]->type.shape.size();
  Exprs inputs = site.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!site.is_stacked(i)) continue;
    Shape shape = site.node.inputs[i]->type.shape;
    shape.insert(shape.begin(), rank - shape.size(), 1);
    inputs[i] = reshape(inputs[i], site.for_each_stream(shape));
  }
  return inputs;
}

Exprs stack_elementwise(const StackedSite& site) {
  const Op& op = site.node.op;
  Exprs inputs = lined_up_for_streams(site);
  if (op.as<Quantize>() || op.as<Dequantize>()) inputs[0] = site.stacked(0);  // it has the shape
  return site.builder.emit_all(op, inputs);
}

// `op` is the node's own, said for one more axis. Only the `data` may be stacked.
Stacked with_stream_axis(const StackedSite& site, const Op& op,
                         const std::vector<std::size_t>& data = {0}) {
  if (!site.stacks_only(data)) return std::nullopt;
  Exprs inputs = site.inputs;
  for (const std::size_t i : data) {
    if (i < inputs.size()) inputs[i] = site.stacked(i);
  }
  return site.builder.emit_all(op, inputs);
}

Extents one_axis_on(Extents axes) {
  for (std::int64_t& axis : axes) ++axis;
  return axes;
}

// ---- As more rows

// [S, ..., N, ...] as [..., S * N, ...], where N is one stream's `axis`.
Expr streams_into_axis(const Expr& x, int axis) {
  Shape shape = ops::subshape(x.shape(), 1, x.rank());
  shape[axis] *= x.dim(0);
  return reshape(move_axis(x, 0, axis), shape);
}

Expr streams_out_of_axis(const StackedSite& site, const Expr& rows, std::size_t output, int axis) {
  Shape shape = site.node.outputs[output]->type.shape;
  shape.insert(shape.begin() + axis, site.streams);
  return move_axis(reshape(rows, shape), axis, 0);
}

// For any op whose traits say that it treats each row of its first axis on its own.
Stacked as_more_rows(const StackedSite& site) {
  const Node& node = site.node;
  const Shape& first = node.inputs[0]->type.shape;
  const auto has_the_rows = [&](const Value* value) {
    const Shape& shape = value->type.shape;
    return shape.size() == first.size() && shape[0] == first[0];
  };
  if (first.empty() || !std::ranges::all_of(node.outputs, has_the_rows)) return std::nullopt;

  const Traits traits = traits_of(node.op);
  std::vector<std::size_t> by_row;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const int rank = static_cast<int>(node.inputs[i]->type.shape.size());
    if (rank == 0 || !traits.keeps_apart({i, 0, rank})) continue;
    if (!has_the_rows(node.inputs[i])) return std::nullopt;
    by_row.push_back(i);
  }
  if (!site.stacks_only(by_row)) return std::nullopt;

  Exprs inputs = site.inputs;
  for (const std::size_t i : by_row) inputs[i] = streams_into_axis(site.stacked(i), 0);
  Exprs results = site.builder.emit_all(node.op, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = streams_out_of_axis(site, results[i], i, 0);
  }
  return results;
}

// ---- The classes whose attributes or operands number their axes

template <class Class, class... Others>
concept AnyOf = (std::same_as<Class, Others> || ...);

Stacked stack_op(const StackedSite& site, const auto&) {
  return is_elementwise(site.node.op) ? stack_elementwise(site) : as_more_rows(site);
}

template <AnyOf<ArgReduce, Softmax, Normalize, BiasScale, Slice, Windows, TopK, Cumulative> Class>
Stacked stack_op(const StackedSite& site, const Class& op) {
  Class moved = op;
  ++moved.axis;
  return with_stream_axis(site, moved);
}

template <AnyOf<LookUp, DivideBySum, Fourier, Search, AssertFinite> Class>
Stacked stack_op(const StackedSite& site, const Class& op) {
  return with_stream_axis(site, op);
}

Stacked stack_op(const StackedSite& site, const Assert& op) {
  return with_stream_axis(site, op, {0, 1});
}

Stacked stack_op(const StackedSite& site, const Reduce& op) {
  return with_stream_axis(site, Reduce{op.function, one_axis_on(op.axes)});
}

Stacked stack_op(const StackedSite& site, const Reshape& op) {
  return with_stream_axis(site, Reshape{site.for_each_stream(op.shape)});
}

Stacked stack_op(const StackedSite& site, const Transpose& op) {
  Extents order = one_axis_on(op.permutation);
  order.insert(order.begin(), 0);
  return with_stream_axis(site, Transpose{order});
}

Stacked stack_op(const StackedSite& site, const Expand& op) {
  return Exprs{expand(lined_up_for_streams(site)[0], site.for_each_stream(op.shape))};
}

Stacked stack_op(const StackedSite& site, const Pad& op) {
  return with_stream_axis(site, Pad{ops::joined({0}, op.begin), ops::joined({0}, op.end), op.mode});
}

Stacked stack_op(const StackedSite& site, const Concat& op) {
  Exprs parts(site.inputs.size());
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = site.stacked(i);
  return Exprs{concat(parts, op.axis + 1)};
}

Stacked stack_op(const StackedSite& site, const Gather& op) {
  if (site.is_stacked(0)) return with_stream_axis(site, Gather{op.axis + 1, op.depth});
  return Exprs{move_axis(site.builder.emit(op, site.inputs), op.axis, 0)};
}

// With the same places for all, the streams are a part of each update.
Stacked stack_op(const StackedSite& site, const Scatter& op) {
  const Expr& indices = site.inputs[1];
  if (site.is_stacked(1)) return std::nullopt;
  const std::int64_t depth = indices.dim(-1).value();
  const Expr result = site.builder.emit(op, {move_axis(site.stacked(0), 0, depth), indices,
                                             move_axis(site.stacked(2), 0, indices.rank() - 1)});
  return Exprs{move_axis(result, depth, 0)};
}

Stacked stack_op(const StackedSite& site, const MatMul& op) {
  return site.builder.emit_all(op, lined_up_for_streams(site));
}

Stacked stack_op(const StackedSite& site, const FullyConnected& op) {
  constexpr std::size_t kResidual = 3;
  return with_stream_axis(site, op, {0, kResidual});
}

// A dynamic quantization gives each stream a scale of its own, which then comes after the sums.
Stacked stack_op(const StackedSite& site, const IntegerMatMul& op) {
  using enum IntegerProduct::Input;
  if (!site.is_stacked(kA) || site.node.inputs[kB]->type.shape.size() > 2) return std::nullopt;
  Exprs inputs = lined_up_for_streams(site);
  if (site.stacks_only({kA, kAZero})) return site.builder.emit_all(op, inputs);
  if (!site.stacks_only({kA, kAZero, kScale, kShift}) || op.narrowing.to != DType::int32) {
    return std::nullopt;
  }
  const Expr sums = site.builder.emit(IntegerMatMul{}, {inputs.begin(), inputs.begin() + kScale});
  Expr y = cast(sums, DType::float32) * inputs[kScale];
  if (site.node.input(kShift)) y = y + inputs[kShift];
  return Exprs{unary(op.activation, y)};
}

Stacked stack_op(const StackedSite& site, const Recurrent& op) {
  if (!site.stacks_only({kX, kLengths, kInitialH, kInitialC})) return std::nullopt;
  Exprs inputs = site.inputs;
  for (const int i : {kX, kLengths, kInitialH, kInitialC}) {
    if (site.node.input(i)) inputs[i] = streams_into_axis(site.stacked(i), i == kLengths ? 0 : 1);
  }
  Exprs results = site.builder.emit_all(op, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = streams_out_of_axis(site, results[i], i, results[i].rank() - 2);
  }
  return results;
}

}  // namespace

std::optional<Exprs> stack_operator(const StackedSite& site) {
  return site.node.op.dispatch([&](const auto& op) { return stack_op(site, op); });
}

}  // namespace nnc
