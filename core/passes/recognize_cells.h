// Finds LSTM and GRU cells that an exporter spelled out, by their structure, and makes each a Cell.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// It reads plain products, sums and activations, so it runs before the passes that fuse those.
Graph recognize_cells(const Graph& graph, const Options& options);

}  // namespace nnc
