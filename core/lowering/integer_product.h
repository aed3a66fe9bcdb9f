// Exact products of integers: laying out their activations and weights, and their calls.
#pragma once

#include "core/lowering/gemm.h"

namespace nnc {

// A copy of x with `zero` around it, stored in `axis_order`, and with room for the kernels to read
// past its end.
View padded_integers(Emitter& emit, const View& x, std::int64_t zero, const Shape& begin,
                     const Shape& end, const Extents& axis_order);
// Whether the kernels read exactly the windows of x [N, C, ...], so that it needs no such room.
bool is_read_exactly(const View& x, std::int64_t groups, bool is_depthwise);

void emit_integer_product(Emitter& emit, Product p);

// A kernels::Narrowing.
Operands narrowing_operands(const Narrowing& narrowing);

}  // namespace nnc
