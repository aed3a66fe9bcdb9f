// What the rules of `stack_streams` share. A value is stacked if it differs from stream to stream,
// and then has one more axis, in front. Any other, such as a weight, stays as it is.
#pragma once

#include "core/builder/rewrite.h"

namespace nnc {

// A node that has a stacked input, while it is being copied.
struct StackedSite : Site {
  Dim streams;

  bool is_stacked(std::size_t input) const;
  bool stacks_only(const std::vector<std::size_t>& allowed) const;  // and no other input
  Expr stacked(std::size_t input) const;  // repeated for each stream, unless it is stacked already
  Shape for_each_stream(Shape shape) const;
};

// Adds a graph's nodes, with `inputs` of which any may be stacked. Every result is.
Exprs inline_stacked(Builder& builder, const Graph& graph, const Exprs& inputs, const Dim& streams);

// Each gives the node's results for all streams at once, or nothing if it has no rule for it.
std::optional<Exprs> stack_operator(const StackedSite& site);
std::optional<Exprs> stack_control_flow(const StackedSite& site);

// Runs the node for one stream after another.
Exprs loop_over_streams(const StackedSite& site);

}  // namespace nnc
