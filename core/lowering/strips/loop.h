// Lowers a chain of layers as one loop over strips of rows.
#pragma once

#include "core/lowering/graph_lowering.h"
#include "core/lowering/strips/chain.h"

namespace nnc::strips {

// Binds the values that later nodes read.
void emit_loop(Emitter& emit, GraphLowering& graph, const Strips& strips);

}  // namespace nnc::strips
