// Lowers the ops that combine or rank the elements along some axes.
#include <numeric>

#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/sharing.h"

namespace nnc {
namespace {

// Where each row starts, for rows that span the axes from `first` to before `end`.
View row_starts(View view, int first, int end) {
  for (int axis = first; axis < end; ++axis) view.shape[axis] = 1;
  return view;
}

// Whether the fused float32 kernels can read those rows. Other layouts take several vector passes.
bool has_flat_rows(const View& x, int first, int end) {
  const View row = row_starts(row_starts(x, 0, first), end, x.rank());
  return x.dtype == DType::float32 && row.is_dense();
}

// Memory in which those rows are contiguous, and which is otherwise laid out as x is.
View allocate_rows(Emitter& emit, const Type& type, const View& x, int first, int end) {
  Extents order = x.axis_order();
  std::erase_if(order, [&](std::int64_t axis) { return first <= axis && axis < end; });
  for (int axis = first; axis < end; ++axis) order.push_back(axis);
  return emit.allocate(type.dtype, type.shape, order);
}

// Calls a kernel that turns each of those rows into one of the same length.
View map_rows(Emitter& emit, std::string_view kernel, const View& x, int first, int end,
              const Operands& operands) {
  View out = allocate_rows(emit, {x.dtype, x.shape}, x, first, end);
  const Dim length = product(std::span(x.shape).subspan(first, end - first));
  const auto call = [&](const std::vector<View>& starts) {
    const Operands rows{
        {"length", length}, {"rows", sweep_over(starts)}, {"out", starts[0]}, {"x", starts[1]}};
    emit.call(kernel, operands + rows);
  };
  constexpr std::int64_t kPasses = 4;
  share_views(emit, {row_starts(out, first, end), row_starts(x, first, end)},
              x.size() * kPasses * kElementCost, call);
  allow_in_place(emit, {x}, out);
  return out;
}

}  // namespace

void Lowering::visit(const Reduce& op) {
  result(reduction_of(emit_, op.function, input(0), op.axes));
}

void Lowering::visit(const Softmax& op) {
  const View& x = input(0);
  if (has_flat_rows(x, op.axis, op.axis + 1)) {
    return result(map_rows(emit_, "softmax_rows", x, op.axis, op.axis + 1, {{"log", op.log}}));
  }
  const View shifted =
      binary_of(emit_, Fn::Sub, x, reduction_of(emit_, Fn::Max, x, {op.axis}), x.shape);
  const View powers = unary_of(emit_, {Fn::Exp}, shifted);
  const View total = reduction_of(emit_, Fn::Sum, powers, {op.axis});
  result(op.log ? binary_of(emit_, Fn::Sub, shifted, unary_of(emit_, {Fn::Log}, total), x.shape)
                : binary_of(emit_, Fn::Div, powers, total, x.shape));
}

void Lowering::visit(const Normalize& op) {
  View x = input(0);
  std::optional<View> scale = optional_input(1);
  std::optional<View> bias = optional_input(2);
  if (has_flat_rows(x, op.axis, x.rank())) {
    if (scale) scale = emit_.dense(*scale);
    if (bias) bias = emit_.dense(*bias);
    return result(map_rows(
        emit_, "normalize_rows", x, op.axis, x.rank(),
        {{"scale", scale}, {"bias", bias}, {"epsilon", op.epsilon}, {"center", op.center}}));
  }
  Extents axes(x.rank() - op.axis);
  std::iota(axes.begin(), axes.end(), op.axis);
  if (op.center) x = binary_of(emit_, Fn::Sub, x, reduction_of(emit_, Fn::Mean, x, axes), x.shape);
  const View variance =
      reduction_of(emit_, Fn::Mean, binary_of(emit_, Fn::Prod, x, x, x.shape), axes);
  const View deviation =
      unary_of(emit_, {Fn::Sqrt}, unary_of(emit_, {Fn::Affine, 1, op.epsilon}, variance));
  result(scaled(emit_, binary_of(emit_, Fn::Div, x, deviation, x.shape), scale, bias));
}

void Lowering::visit(const ArgReduce& op) {
  const View& x = input(0);
  const View out = emit_.allocate(DType::int64, result_type().shape, x.axis_order());
  emit_.call(by_type("arg_reduce", x.dtype),
             {{"length", x.shape[op.axis]},
              {"stride", x.strides[op.axis]},
              {"out", out},
              {"x", x},
              {"largest", op.function == Fn::Max},
              {"last", op.last},
              {"rows", sweep_over({out, row_starts(x, op.axis, op.axis + 1)})}});
  result(out);
}

void Lowering::visit(const TopK& op) {
  const View& x = input(0);
  const int end = op.axis + 1;
  const View values = allocate_rows(emit_, result_type(0), x, op.axis, end);
  const View positions = allocate_rows(emit_, result_type(1), x, op.axis, end);
  const Operands rows = sweep_over({row_starts(values, op.axis, end), row_starts(x, op.axis, end)});
  emit_.call(by_type("top_k", x.dtype), {{"length", x.shape[op.axis]},
                                         {"stride", x.strides[op.axis]},
                                         {"k", op.k},
                                         {"values", values},
                                         {"positions", positions},
                                         {"x", x},
                                         {"largest", op.largest},
                                         {"rows", rows}});
  result(values);
  result(positions);
}

}  // namespace nnc
