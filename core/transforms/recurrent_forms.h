// The forms that a Recurrent can take, from the fused operator down to plain arithmetic.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Turns each Recurrent of one step into a Cell for each direction.
Graph single_steps_to_cells(const Graph& graph, const Options& options);

// Turns each Recurrent into the form that the options ask for: a Loop over a Cell or, if unrolled
// and the count is known, one Cell for each step. Float64 has no fused kernel, so it never stays.
Graph expand_sequences(const Graph& graph, const Options& options);

// Spells out each Cell as products and activations: all in the primitive form, else the float64
// ones.
Graph expand_cells(const Graph& graph, const Options& options);

}  // namespace nnc
