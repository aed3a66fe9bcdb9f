// Under --streams, the program for several streams at once.
#pragma once

#include "core/pipeline.h"

namespace nnc {

// `alone` is the graph's ordinary program. Null if its streams must, or had better, take turns.
std::shared_ptr<const Program> lower_stacked(const Graph& graph, const Program& alone,
                                             const Target& target);

}  // namespace nnc
