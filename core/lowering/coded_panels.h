// Packs weights in 8 or 4 bits, as kernels/coded_layout.h describes. A matrix here is a view
// [G, depth..., N] of a narrow constant that has scales.
#pragma once

#include "core/lowering/emitter.h"
#include "kernels/coded_layout.h"

namespace nnc {

// Absent if the layout cannot hold its scales or zero points.
std::optional<kernels::CodedLayout> coded_layout_of(Emitter& emit, const View& matrix);

// [G, panels, rows, panel width], with a panel of each matrix in turn. They have one shape.
View prepare_coded_panels(Emitter& emit, const std::vector<View>& matrices,
                          const kernels::CodedLayout& layout);

}  // namespace nnc
