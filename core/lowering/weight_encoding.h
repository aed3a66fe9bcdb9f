// How the weights of a float product are stored: one description for every kernel that reads them.
#pragma once

#include "core/lowering/emitter.h"
#include "kernels/coded_layout.h"

namespace nnc {

struct WeightEncoding {
  DType element = DType::float32;   // or float16 or bfloat16; or uint32, for words of codes
  kernels::CodedLayout codes{};     // their bits, blocks and zero points
  bool rounds_activations = false;  // to 16 bits, so that the sums are of integers
  bool rounds_by_block = false;     // and to 8 bits, which only packed_coded_gemm can

  bool is_coded() const { return element == DType::uint32; }
  // As the first template arguments of a kernel: "F16", or "8, Rounded".
  std::string kernel_arguments() const;
  Operands layout_operands() const;  // the kernels::CodedLayout
  // The kernels::CodedProduct of one call, with scratch memory of its own.
  Operands product_operands(Emitter& emit, const Dim& rows) const;
  Dim staged_rows(const Emitter& emit, const Dim& rows) const;
};

// The narrowest that holds b [G, depth..., N] exactly. It is float32 for codes whose scales change
// along the sum in any other way than by blocks.
WeightEncoding encoding_of(Emitter& emit, const View& b);

// Of the type that a float weight or a saved gate is stored in.
std::string float_type_name(DType stored);

}  // namespace nnc
