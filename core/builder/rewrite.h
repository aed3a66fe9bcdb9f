// How a pass is written: as a rule that sees each node while the graph is copied.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

struct Site {
  Builder& builder;
  const Node& node;     // in the old graph
  const Exprs& inputs;  // in the new one
  // The new counterpart of an old value that comes before this node. Null gives an omitted Expr.
  std::function<Expr(const Value*)> mapped;
};

// Copies a specialized graph through `rule`, which also sees the nodes of subgraphs.
Graph rewrite(const Graph& graph, const Options& options, const Rule& rule);

}  // namespace nnc
