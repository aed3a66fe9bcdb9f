// Movement with fixed strides. Most of it is a new view and no call.
#include <algorithm>

#include "core/lowering/lowering.h"

namespace nnc {

void Lowering::visit(const Dropout&) { result(input(0)); }

void Lowering::visit(const Reshape& op) { result(emit_.reshape(input(0), op.shape)); }

void Lowering::visit(const Transpose& op) { result(input(0).transposed(op.permutation)); }

void Lowering::visit(const Slice& op) {
  result(input(0).sliced(op.axis, op.start, op.extent, op.step));
}

void Lowering::visit(const Expand& op) { result(input(0).broadcast_to(op.shape)); }

void Lowering::visit(const Windows& op) {
  const Dim& count = result_type().shape[op.axis];
  result(input(0).windows(op.axis, count, op.size, op.stride, op.dilation));
}

void Lowering::visit(const Concat& op) {
  const std::vector<View> parts = inputs_from(0);
  // The largest part keeps its layout, so its copy, if it needs one, is a plain one.
  const View& largest = *std::ranges::max_element(
      parts, {}, [](const View& part) { return part.size().range().max; });
  const View out = emit_.allocate(largest.dtype, result_type().shape, largest.axis_order());
  Dim start = 0;
  for (const View& part : parts) {
    emit_.place(part, out.sliced(op.axis, start, part.shape[op.axis]));
    start += part.shape[op.axis];
  }
  result(out);
}

}  // namespace nnc
