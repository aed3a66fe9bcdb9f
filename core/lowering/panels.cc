#include "core/lowering/panels.h"

#include "core/lowering/arithmetic.h"
#include "core/lowering/coded_panels.h"

namespace nnc {
namespace {

// Writes b [G, depth..., N] to `panels` [G, panels, depth..., panel width].
void pack_panels(Emitter& emit, const View& b, const View& panels) {
  const std::int64_t width = emit.profile().panel_width;
  const int last = b.rank() - 1;
  const Dim whole = b.shape[last] / width, rest = b.shape[last] % width;
  auto convert = [&](const View& from, const View& to) {
    if (to.size() == 0) return;
    emit.for_slabs(from, to,
                   [&](const View& slab, const View& out) { emit_cast(emit, slab, out); });
  };
  const View body = b.sliced(last, 0, whole * width).split(last, whole, width);
  convert(body.moved(last, 1), panels.sliced(1, 0, whole));
  if (rest != 0) {
    const View last_panel = panels.sliced(1, whole, panels.shape[1] - whole);
    emit.fill(last_panel, 0);
    const View tail = last_panel.sliced(last + 1, 0, rest);
    convert(b.sliced(last, whole * width, rest).with_axis(1).broadcast_to(tail.shape), tail);
  }
}

}  // namespace

View prepare_panels(Emitter& emit, std::vector<View> matrices, const WeightEncoding& encoding) {
  if (encoding.is_coded()) return prepare_coded_panels(emit, matrices, encoding.codes);
  const DType type = encoding.element;
  if (type == DType::float32) {
    for (View& matrix : matrices) matrix = emit.widened(matrix);
  }
  const std::int64_t width = emit.profile().panel_width, count = std::ssize(matrices);
  auto pack = [&](Emitter& e, const std::vector<View>& from) {
    Shape shape = from[0].shape;
    shape.insert(shape.begin() + 1, {ceil_div(shape.back(), width), count});
    shape.back() = width;
    const View panels = e.allocate(type, shape);
    for (int slot = 0; slot < count; ++slot) pack_panels(e, from[slot], panels.at(2, slot));
    const Dim depth = from[0].only_axes(1, from[0].rank() - 2).size();
    return View::dense(type, panels.address, {shape[0], shape[1] * count, depth, width});
  };
  return emit.prepare(fmt::format("panels of {}", type), matrices, pack);
}

View widen_panels(Emitter& emit, const View& panels, const WeightEncoding& encoding) {
  Shape shape = panels.shape;
  shape[2] = encoding.codes.depth;
  View out = emit.allocate(DType::float32, shape);
  emit.call("widen_panels", {{"panels", panels},
                             {"out", out},
                             {"count", shape[0] * shape[1]},
                             {"layout", encoding.layout_operands()}});
  return out;
}

View prepare_dense(Emitter& emit, const View& view, const Shape& shape) {
  const View dense = emit.prepare(
      "dense", {view}, [](Emitter& e, const std::vector<View>& from) { return e.dense(from[0]); });
  return View::dense(dense.dtype, dense.address, shape);
}

View with_adjacent_columns(Emitter& emit, const View& view) {
  return view.is_adjacent(view.rank() - 1) ? view : emit.dense(view);
}

Operand outer_strides(const std::optional<View>& view) {
  return view ? Operand(view->only_axes(0, view->rank() - 1).strides) : kAbsent;
}

}  // namespace nnc
