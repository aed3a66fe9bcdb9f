// Movement with fixed strides. Most of it is a new view and no call.
#include <algorithm>

#include "core/lowering/lowering.h"

namespace nnc {
namespace {

bool repeats_elements(const View& view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0 && view.shape[axis] != 1) return true;
  }
  return false;
}

}  // namespace

void Lowering::visit(const Reshape& op) {
  const View& x = input(0);
  const auto changed = std::ranges::mismatch(x.shape, op.shape).in1 - x.shape.begin();
  const int innermost = static_cast<int>(std::ranges::find(x.strides, Dim(1)) - x.strides.begin());
  if (innermost >= changed || !repeats_elements(x)) return result(emit_.reshape(x, op.shape));

  // Upsampling has to copy, and its copy keeps the channels last.
  Shape shape = op.shape;
  std::rotate(shape.begin() + innermost, shape.begin() + innermost + 1, shape.end());
  const View out = emit_.reshape(x.moved(innermost, x.rank() - 1), shape);
  result(out.moved(out.rank() - 1, innermost));
}

void Lowering::visit(const Transpose& op) { result(input(0).transposed(op.permutation)); }

void Lowering::visit(const Slice& op) {
  result(input(0).sliced(op.axis, op.start, op.extent, op.step));
}

void Lowering::visit(const Expand& op) { result(input(0).stretched_to(op.shape)); }

void Lowering::visit(const Windows& op) {
  const Dim& count = result_type().shape[op.axis];
  result(input(0).windows(op.axis, count, op.size, op.stride, op.dilation));
}

void Lowering::visit(const Concat& op) {
  const std::vector<View> parts = inputs_from(0);
  // The largest part keeps its layout, so its copy, if it needs one, is a plain one.
  const View& largest =
      *std::ranges::max_element(parts, {}, [](const View& part) { return part.size().typical(); });
  const View out = allocate_image(largest.axis_order());
  Dim start = 0;
  for (const View& part : parts) {
    const View to = out.sliced(op.axis, start, part.shape[op.axis]);
    destination_ ? emit_.copy(part, to) : emit_.place(part, to);  // others write a destination too
    start += part.shape[op.axis];
  }
  result(out);
}

}  // namespace nnc
