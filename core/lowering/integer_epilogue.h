// The zero points of an integer product and what follows its sums, from op to kernel.
#pragma once

#include "core/lowering/gemm.h"

namespace nnc {

// `by_column` gives an IntegerProduct's input as [G, N].
IntegerEpilogue integer_epilogue(Emitter& emit, const std::optional<View>& a_zero,
                                 const std::function<std::optional<View>(int input)>& by_column,
                                 const Narrowing& narrowing);

// The activations' one zero point, as a scalar of their type.
View zero_of(Emitter& emit, const IntegerEpilogue& integers, DType dtype);
// The zero points of the weights once they are signed, as a dense [G, N], unless all are zero.
std::optional<View> zero_of_signed_weights(Emitter& emit, const Product& p);

// A kernels::SumEpilogue.
Operands epilogue_operands(Emitter& emit, const Product& p);
// A kernels::Narrowing.
Operands narrowing_operands(const Narrowing& narrowing);

}  // namespace nnc
