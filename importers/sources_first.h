// An order for the nodes of a file that lists them in any order.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/graph.h"

namespace nnc::importer {

// All of `count` nodes that the roots need, each after its sources. `source_of(node, input)` gives
// nothing past the last input. A cycle is an error, which names a node by `describe(node)`.
//
// Depth first, with a stack of its own, since a chain may be as long as the file.
template <class SourceOf, class Describe>
std::vector<std::size_t> sources_first(std::size_t count, const std::vector<std::size_t>& roots,
                                       const SourceOf& source_of, const Describe& describe) {
  enum class State { unseen, open, done };
  std::vector<State> states(count);
  std::vector<std::size_t> order;
  std::vector<std::pair<std::size_t, std::size_t>> path;  // a node, and its next input
  const auto enter = [&](std::size_t node) {
    if (states[node] == State::open) invalid("{} is part of a cycle", describe(node));
    if (states[node] == State::done) return;
    states[node] = State::open;
    path.emplace_back(node, 0);
  };
  for (const std::size_t root : roots) {
    for (enter(root); !path.empty();) {
      const std::size_t node = path.back().first, input = path.back().second++;
      if (const std::optional<std::size_t> source = source_of(node, input)) {
        enter(*source);
      } else {
        states[node] = State::done;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace nnc::importer
