// How much arithmetic a specialized graph does.
#pragma once

#include "core/ir/graph.h"

namespace nnc {

// The multiply-adds of its products, convolutions and cells. An `If` counts as its dearer branch.
Dim count_multiply_adds(const Graph& graph);

// Whether a node of constant shapes takes little enough time to run while a model loads.
bool is_quick(const Node& node);

}  // namespace nnc
