// Elementwise calls and reductions on views, for every lowering that needs one.
#pragma once

#include "core/ir/ops.h"
#include "core/lowering/emitter.h"

namespace nnc {

// Operands are broadcast to `out`, which may be one of them.
void emit_unary(Emitter& emit, const Activation& function, const View& x, const View& out);
void emit_binary(Emitter& emit, Fn function, const View& a, const View& b, const View& out);
// The rules' `to` is not read: `out` has the type.
void emit_cast(Emitter& emit, const View& x, const View& out, const Cast& rules = {});

// Sum, Prod, Max, Min or Mean over the axes where `out`, which has x's rank, has extent 1.
void emit_reduce(Emitter& emit, Fn function, const View& x, const View& out);

// The same into new memory, in the layout of the operands, and over one of them if it is then dead.
View unary_of(Emitter& emit, const Activation& function, const View& x);
View binary_of(Emitter& emit, Fn function, const View& a, const View& b, const Shape& shape);
View cast_of(Emitter& emit, const View& x, DType to, const Cast& rules = {});
View reduction_of(Emitter& emit, Fn function, const View& x, const Extents& axes);
// x * scale + bias, with x's shape. Either may be absent.
View scaled(Emitter& emit, const View& x, const std::optional<View>& scale,
            const std::optional<View>& bias);

}  // namespace nnc
