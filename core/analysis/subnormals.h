// Whether a graph should run with subnormal results flushed to zero.
#pragma once

#include "core/ir/graph.h"

namespace nnc {

// Flushing keeps a frame's time flat as its state decays. So a graph does without it only if it has
// no state, and a logarithm, quotient, power, sign or huge factor in it could tell a subnormal
// number from zero. Where `weights_may_change`, any constant factor could be huge.
bool should_flush_subnormals(const Graph& graph, bool weights_may_change);

}  // namespace nnc
