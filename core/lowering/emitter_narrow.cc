// The Emitter's narrow constants, which stand for floats that it computes only where it must.
#include "core/lowering/arithmetic.h"
#include "core/lowering/code_reader.h"
#include "core/lowering/emitter.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/map_calls.h"

namespace nnc {
namespace {

View one_to_a_byte(Emitter& emit, const NarrowConstant& source) {
  if (!source.packed) return source.elements;
  const CodeReader reader(emit.read_constant(source.elements), source.packed);
  Tensor bytes(*source.packed, to_extents(source.unpacked().shape));
  for (std::int64_t i = 0; i < bytes.size(); ++i) bytes.as<std::uint8_t>()[i] = reader.at(i);
  return emit.constant(bytes);
}

View widen_whole(Emitter& emit, const NarrowConstant& source) {
  const View elements = one_to_a_byte(emit, source);
  View out = emit.allocate(DType::float32, elements.shape);
  if (source.scales) {
    emit_map(emit, by_type("dequantize", elements.dtype), {elements, *source.scales, *source.zeros},
             out);
  } else {
    emit_cast(emit, elements, out);
  }
  return out;
}

}  // namespace

View NarrowConstant::unpacked() const {
  if (!packed) return elements;
  Shape shape = elements.shape;
  shape.back() *= bit_width(elements.dtype) / bit_width(*packed);
  return View::dense(*packed, elements.address, shape);
}

NarrowConstant NarrowConstant::with_parts(const std::vector<View>& views) const {
  if (!scales) return {views[0]};
  return {views[0], views[1], views[2], packed, rounds_activations};
}

// It gets an index of its own, since the same elements may have other scales elsewhere.
View Emitter::add_narrow(const NarrowConstant& constant) {
  View view = constant.unpacked();
  const Tensor elements = program_.constants[view.address.index];
  view.address.index = static_cast<int>(program_.constants.size());
  program_.constants.push_back(elements);
  narrow_constants_.emplace(view.address.index, constant);
  return view;
}

const NarrowConstant* Emitter::narrow_source(const View& view) const {
  if (view.address.space != Space::constant) return nullptr;
  const auto found = narrow_constants_.find(view.address.index);
  return found == narrow_constants_.end() ? nullptr : &found->second;
}

View Emitter::widened(const View& view) {
  const NarrowConstant* source = narrow_source(view);
  if (!source) return view;
  const View whole = prepare(fmt::format("widened from {}", view.dtype), source->parts(),
                             [source](Emitter& e, const std::vector<View>& from) {
                               return widen_whole(e, source->with_parts(from));
                             });
  View floats{whole.dtype, whole.address, view.shape, view.strides};
  floats.address.offset =
      view.address.offset / element_size(view.dtype) * element_size(whole.dtype);
  return floats;
}

}  // namespace nnc
