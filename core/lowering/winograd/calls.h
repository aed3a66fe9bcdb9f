// Emits a Winograd convolution.
#pragma once

#include "core/lowering/image_convolution.h"
#include "core/lowering/winograd/plan.h"

namespace nnc::winograd {

void emit_calls(Emitter& emit, const ImageConvolution& convolution, const Plan& plan);

}  // namespace nnc::winograd
