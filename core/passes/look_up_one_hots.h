// Turns a one-hot vector times a matrix into a look-up of one row.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

Graph look_up_one_hots(const Graph& graph, const Options& options);

}  // namespace nnc
