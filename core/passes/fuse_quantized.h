// Puts products of dequantized 8-bit tensors on the integer kernel, and moves the scale, bias and
// activation that follow an integer product into it.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Specialization leaves 8-bit weights for this pass to see. Those that it does not take are folded.
Graph fuse_quantized(const Graph& graph, const Options& options);

}  // namespace nnc
