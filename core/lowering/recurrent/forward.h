// The forward pass of a recurrent layer: the input product, and one fused kernel for the steps.
#pragma once

#include <span>

#include "core/lowering/recurrent/layer.h"

namespace nnc::recurrent {

// The directions have the same sizes.
void emit_forward(Emitter& emit, std::span<const Layer> directions);

}  // namespace nnc::recurrent
