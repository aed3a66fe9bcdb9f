// Integer products for microcontrollers, whose instructions sum along the depth.
#pragma once

#include "core/lowering/gemm.h"

namespace nnc {

bool has_micro_kernels(const Emitter& emit);
// They cannot sum nothing.
bool takes_micro_products(const Emitter& emit, const Dim& depth);

void emit_micro_product(Emitter& emit, Product p);

}  // namespace nnc
