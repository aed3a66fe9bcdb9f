// Draws a graph in Graphviz's dot language.
//
// A node shows its kind, its name, its attributes and the weights that it uses. Edges carry types,
// and subgraphs are clusters.
#pragma once

#include <string>
#include <unordered_map>

#include "core/ir/graph.h"

namespace nnc {

struct DotOptions {
  // An imported graph has no types of its own, and takes them from here.
  const std::unordered_map<const Value*, Type>* types = nullptr;
  const Node* failed_node = nullptr;
  std::string failure{};  // shown on the failed node, or else as a caption
  // A node or tensor. If given, only what lies within `depth` edges of it is drawn.
  std::string around{};
  int depth = 3;
};

std::string dump_dot(const Graph& graph, const DotOptions& options = {});

}  // namespace nnc
