// Recognizes what exporters spell out in elementwise operators: GELU, Swish, and layer and RMS
// normalization. Each becomes one node, and so one pass over memory.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

Graph recognize_functions(const Graph& graph, const Options& options);

}  // namespace nnc
