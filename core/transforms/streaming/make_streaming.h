// Rewrites a graph over a whole sequence into one that takes a few steps of it a call.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// `graph` has the stream's symbol in its inputs, and no other. The result carries its own state,
// and Signature::streaming says how its outputs make up those of the whole sequence. A node that
// cannot give the same result in chunks is an error.
Graph make_streaming(const Graph& graph, const Bindings::Stream& stream, const Options& options);

}  // namespace nnc
