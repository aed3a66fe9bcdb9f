// Depthwise convolutions whose windows are narrow enough for kernels/sliding_depthwise.h.
#pragma once

#include "core/ir/graph.h"
#include "core/lowering/image_convolution.h"

namespace nnc {

// Whether the node is one that suits it, and so needs no padded copy of its input.
bool suits_sliding_depthwise(const Node& node, const Options& options);

void emit_sliding_depthwise(Emitter& emit, const ImageConvolution& convolution);

}  // namespace nnc
