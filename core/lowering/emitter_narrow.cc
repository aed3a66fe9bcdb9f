// The Emitter's narrow constants, which stand for floats that it computes only where it must.
#include "core/lowering/arithmetic.h"
#include "core/lowering/emitter.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/map_calls.h"

namespace nnc {

// It gets an index of its own, since the same elements may have other scales elsewhere.
View Emitter::add_narrow(const NarrowConstant& constant) {
  View view = constant.elements;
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
  const View whole =
      prepare("widened", source->parts(), [](Emitter& e, const std::vector<View>& from) {
        View out = e.allocate(DType::float32, from[0].shape);
        if (from.size() == 1) {
          emit_cast(e, from[0], out);
        } else {
          emit_map(e, by_type("dequantize", from[0].dtype), from, out);
        }
        return out;
      });
  View floats{whole.dtype, whole.address, view.shape, view.strides};
  floats.address.offset =
      view.address.offset / element_size(view.dtype) * element_size(whole.dtype);
  return floats;
}

}  // namespace nnc
