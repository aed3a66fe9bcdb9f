#include "core/builder/context.h"

#include <algorithm>

namespace nnc {

Symbol BuildContext::new_symbol(const std::string& name, Range range) {
  std::string unique = name;
  while (!symbol_names.emplace(unique, 1).second) {
    unique = fmt::format("{}_{}", name, ++symbol_names[name]);
  }
  for (const std::string& key : {name, unique}) {
    if (const auto bound = dims.find(key); bound != dims.end()) {
      range = {std::max(range.min, bound->second.min), std::min(range.max, bound->second.max)};
    }
  }
  return {unique, range};
}

void BuildContext::reserve_symbols(const Graph& graph) {
  const auto reserve = [&](const Value* value) {
    for (const Dim& dim : value->type.shape) {
      for (const Symbol& symbol : dim.symbols()) symbol_names.emplace(symbol.name, 1);
    }
  };
  std::ranges::for_each(graph.inputs, reserve);
  for (const auto& node : graph.nodes()) {
    std::ranges::for_each(node->outputs, reserve);
    if (const auto* op = node->op.as<Measure>()) symbol_names.emplace(op->symbol.name, 1);
    for (const Subgraph& subgraph : node->op.subgraphs()) reserve_symbols(*subgraph);
  }
}

void BuildContext::count_nodes(std::int64_t count) {
  node_count += count;
  if (node_count <= options.limits.max_nodes) return;
  over_limit("the model expands to more than {} nodes; raise the limit with --max-nodes",
             options.limits.max_nodes);
}

}  // namespace nnc
