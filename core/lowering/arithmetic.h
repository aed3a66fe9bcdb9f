// Elementwise calls and reductions on views, for every lowering that needs one.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// Operands are broadcast to `out`, which may be one of them.
void emit_unary(Emitter& emit, const Activation& function, const View& x, const View& out);
void emit_binary(Emitter& emit, Fn function, const View& a, const View& b, const View& out);
void emit_cast(Emitter& emit, const View& x, const View& out);

// Sum, Prod, Max or Min over the axes where `out`, which has x's rank, has extent 1.
void emit_reduce(Emitter& emit, Fn function, const View& x, const View& out);

}  // namespace nnc
