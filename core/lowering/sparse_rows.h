// Which products are worth looking for zeros in, so as to skip their weights.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Whether a layer's first input comes from a ReLU and may have as little as a row or two, and its
// second is finite float32 weights.
bool may_skip_zeros(const Node& layer, const Options& options);

}  // namespace nnc
