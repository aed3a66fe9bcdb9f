// A loop that is given as two graphs over the same values.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// while (condition(values)) values = body(values)
//
// The condition's first output decides. Any others must be its last inputs, unchanged.
//
// Exporters write a loop over steps this way, with counters among the values. Where those decide
// the trip count, it becomes a counted Loop, and they become its iteration.
Exprs while_loop(const Subgraph& condition, const Subgraph& body, const Exprs& values);

}  // namespace nnc::ops
