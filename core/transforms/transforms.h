// Rewrites that the user asks for, which change what a model takes or how it is computed.
#pragma once

#include "core/builder/rewrite.h"

namespace nnc {

// Rewrites a graph over a whole sequence into one that takes a few steps of it a call.
// `graph` has the stream's symbol in its inputs, and no other. The result carries its own state,
// and Signature::streaming says how its outputs make up those of the whole sequence. A node that
// cannot give the same result in chunks is an error.
Graph make_streaming(const Graph& graph, const Options::Stream& stream, const Options& options);

// The graph for 2 to Options::streams streams at once: each input and output gains a first axis,
// and each stream gets what it would alone. Sizes that data decides, strings and random numbers are
// `unsupported`.
Graph stack_streams(const Graph& graph, const Options& options);

// Makes a run fail if a float input, output or next state holds a NaN or an infinity. Inputs are
// looked at first, so that the failure names the cause.
Graph refuse_nonfinite(const Graph& graph, const Options& options);

// Stores the layers' constant weights in Options::weights, but for those that are small, sensitive
// or named in Options::keep_float.
Graph narrow_weights(const Graph& graph, const Options& options);

// Replaces the graph's Gradient node, if it has one, with the backward pass that it stands for.
// Samples settle the trips of a loop that nothing else bounds.
Graph differentiate(Graph graph, const Options& options,
                    const std::optional<Samples>& samples = {});

// ---- The forms that a Recurrent can take, from the fused operator down to plain arithmetic

// Turns each Recurrent of one step into a Cell for each direction.
Graph single_steps_to_cells(const Graph& graph, const Options& options);

// Turns each Recurrent into the form that the options ask for: a Loop over a Cell or, if unrolled
// and the count is known, one Cell for each step. Float64 has no fused kernel, so it never stays.
Graph expand_sequences(const Graph& graph, const Options& options);

// Spells out each Cell as products and activations: all in the primitive form, else the float64
// ones.
Graph expand_cells(const Graph& graph, const Options& options);

}  // namespace nnc
