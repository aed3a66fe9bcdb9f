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

// Where short rows are as far apart in both, as when a history moves along, it is quicker to copy
// them as one, with the gaps between them. The caller then fills the gaps of `to`.
bool copy_with_gaps(Emitter& emit, View from, View to, int axis, const Dim& pitch) {
  constexpr std::int64_t kShortestRowPerGap = 2;
  const Dim length = from.shape[axis];
  if (from.strides[axis] != 1 || to.strides[axis] != 1 || !pitch.is_constant()) return false;
  if (!provably_le((pitch - length) * kShortestRowPerGap, length)) return false;
  for (int rows = 0; rows < from.rank(); ++rows) {
    if (!provably_lt(1, from.shape[rows]) || from.strides[rows] != pitch) continue;
    if (to.strides[rows] != pitch || rows == axis) continue;
    from.shape[axis] = to.shape[axis] = (from.shape[rows] - 1) * pitch + length;
    emit.copy(from.at(rows, 0), to.at(rows, 0));
    return true;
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
    const bool may_spill =
        &part == &parts.front() && emit_.options().optimize && emit_.profile().is_desktop();
    if (destination_) {
      emit_.copy(part, to);  // others write a destination too
    } else if (!may_spill || !copy_with_gaps(emit_, part, to, op.axis, out.shape[op.axis])) {
      emit_.place(part, to);
    }
    start += part.shape[op.axis];
  }
  result(out);
}

}  // namespace nnc
