// Packs weights as kernels/micro_layout.h describes, ahead of the run where it can.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// Each takes b [G, depth..., N] of int8 or uint8, and gives [G, panels, a panel's weights]. The
// first two store uint8 as 128 less. The depth is `runs` runs of adjacent activations.
View prepare_dsp_panels(Emitter& emit, const View& b, const Dim& runs, const Dim& run,
                        DType activations);
View prepare_helium_panels(Emitter& emit, const View& b, DType activations);
// Weights that are all the same are stored once, with a stride of zero between the panels.
View prepare_channel_panels(Emitter& emit, const View& b, const std::optional<View>& zero);

}  // namespace nnc
