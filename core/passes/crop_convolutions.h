// Makes a convolution compute only the positions that a following slice keeps. Causal models pad
// both sides and cut the future off, and streaming ones keep just the newest position.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

Graph crop_convolutions(const Graph& graph, const Options& options);

}  // namespace nnc
