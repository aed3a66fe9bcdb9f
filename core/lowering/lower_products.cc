// MatMul and FullyConnected.
#include "core/lowering/gemm.h"
#include "core/lowering/graph_lowering.h"
#include "core/lowering/lowering.h"
#include "core/lowering/sparse_rows.h"

namespace nnc {

// A leading axis along which `b` varies gives groups. One along which it repeats gives more rows.
void Lowering::visit(const MatMul&) {
  const Shape& shape = result_type().shape;
  const int leading = static_cast<int>(shape.size()) - 2;
  auto with_leading_axes = [&](const View& view) {
    Shape target = shape;
    target[leading] = view.shape[view.rank() - 2];
    target[leading + 1] = view.shape.back();
    return view.broadcast_to(target);
  };
  const View a = with_leading_axes(input(0));
  View b = with_leading_axes(input(1));

  Extents group_axes, row_axes;
  Dim groups = 1;
  for (int axis = leading - 1; axis >= 0; --axis) {
    const bool repeats = shape[axis] == 1 || b.strides[axis] == 0;
    Extents& axes = repeats ? row_axes : group_axes;
    axes.insert(axes.begin(), axis);
    if (repeats) b = b.at(axis, 0);
    if (!repeats) groups *= shape[axis];
  }
  Extents order = group_axes;
  order.insert(order.end(), row_axes.begin(), row_axes.end());
  order.insert(order.end(), {leading, leading + 1});

  const View out = emit_.allocate(result_type().dtype, shape, order);
  auto merge_groups = [&](const View& view) {
    Shape merged(view.shape.begin() + std::ssize(group_axes), view.shape.end());
    merged.insert(merged.begin(), groups);
    return emit_.reshape(view, merged);
  };
  if (out.size() != 0) {
    emit_product(emit_, {.a = merge_groups(a.transposed(order)),
                         .b = merge_groups(b),
                         .out = merge_groups(out.transposed(order))});
  }
  result(out);
}

void Lowering::visit(const FullyConnected& op) {
  const View out = allocate_result();
  const View weights = op.transposed_weights ? input(1).transposed({1, 0}) : input(1);
  Product product{.a = input(0).with_axis(0),
                  .b = weights.with_axis(0),
                  .out = out.with_axis(0),
                  .activation = op.activation,
                  .skips_zeros = may_skip_zeros(node_, emit_.options()),
                  .panel_type = graph_.panel_type(node_.inputs[1])};
  if (const auto bias = optional_input(2)) product.bias = bias->broadcast_to({1, out.shape.back()});
  if (const auto residual = optional_input(3)) {
    product.residual = residual->broadcast_to(product.out.shape);
  }
  emit_product(emit_, product);
  result(out);
}

}  // namespace nnc
