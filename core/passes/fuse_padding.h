// Makes zero padding in front of a convolution the convolution's own.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

Graph fuse_padding(const Graph& graph, const Options& options);

}  // namespace nnc
