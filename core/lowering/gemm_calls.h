// Calls the kernel that gemm.cc chose for a product.
#pragma once

#include "core/lowering/gemm.h"
#include "core/lowering/weight_encoding.h"

namespace nnc {

// A kernel of kernels::MatMulArgs, followed by calls for the bias, residual and activation.
void emit_unpacked(Emitter& emit, std::string_view kernel, const Product& p);

// A kernel of kernels::GemmArgs. `panels` stands for b, as [G, panels, rows, columns of a panel].
// For coded weights it is a kernel of kernels::CodedGemmArgs.
void emit_packed(Emitter& emit, std::string_view kernel, Product p, const View& panels,
                 const WeightEncoding& encoding = {});

}  // namespace nnc
