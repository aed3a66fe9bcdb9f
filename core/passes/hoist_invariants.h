// Moves work that is the same in every iteration in front of its loop.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Whatever can fail stays inside a loop that may run no iteration.
Graph hoist_invariants(const Graph& graph, const Options& options);

}  // namespace nnc
