// Exact products of integers: laying out their activations and weights, and their calls.
#pragma once

#include "core/lowering/gemm.h"

namespace nnc {

// A copy of x with the scalar `zero` around it, stored in `axis_order`, and with room for the
// kernels to read past its end.
View padded_integers(Emitter& emit, const View& x, const View& zero, const Shape& begin,
                     const Shape& end, const Extents& axis_order);
// Whether the kernels read exactly the windows of x [N, C, ...], so that it needs no such room.
bool is_read_exactly(const Emitter& emit, const View& x, std::int64_t groups, bool is_depthwise);

// The kernels::Sweep over views of a product's rows, along the longest loop first.
Operands row_sweep(const std::vector<View>& rows);

void emit_integer_product(Emitter& emit, Product p);

}  // namespace nnc
