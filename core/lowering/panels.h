// Lays operands out as the product kernels read them. kernels/panel.h describes the panels.
#pragma once

#include "core/lowering/weight_encoding.h"

namespace nnc {

// These do their work ahead of the run where they can. Matrices [G, depth..., N] of one shape
// become [G, panels, rows, panel width], with a panel of each in turn. Floats have a row for each
// term.
View prepare_panels(Emitter& emit, std::vector<View> matrices, const WeightEncoding& encoding = {});
View prepare_dense(Emitter& emit, const View& view, const Shape& shape);

// Float32 panels from coded ones. They are made on every run, so that only the codes are stored.
View widen_panels(Emitter& emit, const View& panels, const WeightEncoding& encoding);

// `view`, or a copy of it, with the elements of its last axis side by side.
View with_adjacent_columns(Emitter& emit, const View& view);
// The strides of all its other axes.
Operand outer_strides(const std::optional<View>& view);

}  // namespace nnc
