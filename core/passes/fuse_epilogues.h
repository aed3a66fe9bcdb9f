// Moves the work that follows a convolution or a fully connected layer into it. Batch norms, scales
// and biases go into its weights, and a residual sum and an activation into its epilogue.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

Graph fuse_epilogues(const Graph& graph, const Options& options);

}  // namespace nnc
