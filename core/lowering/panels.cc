#include "core/lowering/panels.h"

#include "core/lowering/arithmetic.h"

namespace nnc {

DType packed_type(const Emitter& emit, const View& weights) {
  return Emitter::is_constant(weights) ? emit.options().weights : DType::float32;
}

std::string weight_type_name(DType packed) {
  if (packed == DType::float32) return "float";
  if (packed == DType::float16) return "F16";
  if (packed == DType::bfloat16) return "BF16";
  unsupported("weights can be packed as float32, float16 or bfloat16, but not as {}", packed);
}

void pack_panels(Emitter& emit, const View& b, const View& panels) {
  const std::int64_t width = emit.profile().panel_width;
  const int last = b.rank() - 1;
  const Dim whole = b.shape[last] / width, rest = b.shape[last] % width;
  auto convert = [&](const View& from, const View& to) {
    if (to.size() != 0) emit_cast(emit, from, to);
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

View prepare_panels(Emitter& emit, const View& b, DType packed) {
  const std::int64_t width = emit.profile().panel_width;
  auto pack = [&](Emitter& e, const std::vector<View>& from) {
    Shape shape = b.shape;
    shape.back() = width;
    shape.insert(shape.begin() + 1, ceil_div(b.shape.back(), width));
    const View panels = e.allocate(packed, shape);
    pack_panels(e, from[0], panels);
    const Dim depth = b.only_axes(1, b.rank() - 2).size();
    return View::dense(packed, panels.address, {shape[0], shape[1], depth, width});
  };
  return emit.prepare(fmt::format("panels of {}", packed), {b}, pack);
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
