// Lays operands out as the product kernels read them. kernels/panel.h describes the panels.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// The type that these weights are packed in, and its name in a kernel's template arguments.
DType packed_type(const Emitter& emit, const View& weights);
std::string weight_type_name(DType packed);

// Writes b [G, depth..., N] to `panels` [G, panels, depth..., panel width], in their type.
void pack_panels(Emitter& emit, const View& b, const View& panels);

// These do their work ahead of the run where they can. The panels' depth is one axis.
View prepare_panels(Emitter& emit, const View& b, DType packed);
View prepare_dense(Emitter& emit, const View& view, const Shape& shape);

// `view`, or a copy of it, with the elements of its last axis side by side.
View with_adjacent_columns(Emitter& emit, const View& view);
// The strides of all its other axes.
Operand outer_strides(const std::optional<View>& view);

}  // namespace nnc
