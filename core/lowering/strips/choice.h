// Decides which layers run in strips, and how high those are.
//
// Where RAM is scarce, it looks for the least peak that costs only a little time. Where there is a
// cache, it looks for the least time.
#pragma once

#include "core/lowering/strips/chain.h"
#include "core/options.h"

namespace nnc::strips {

// Chains of consecutive `nodes`, in their order.
std::vector<Strips> choose(const Graph& graph, const std::vector<const Node*>& nodes,
                           const Options& options);

}  // namespace nnc::strips
