// Calls the kernel that gemm.cc chose for a product.
#pragma once

#include "core/lowering/gemm.h"

namespace nnc {

// A kernel of kernels::MatMulArgs, followed by calls for the bias, residual and activation.
void emit_unpacked(Emitter& emit, std::string_view kernel, const Product& p);

// A kernel of kernels::GemmArgs. `panels` stands for b, as [G, panels, depth, columns of a panel].
void emit_packed(Emitter& emit, std::string_view kernel, Product p, const View& panels);

}  // namespace nnc
