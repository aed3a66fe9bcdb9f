#include "importers/onnx/node_order.h"

#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace nnc::importer {

NameSet initializer_names(const onnx::GraphProto& graph) {
  NameSet names;
  for_each_initializer(graph, [&](const std::string& name, const auto&) { names.insert(name); });
  return names;
}

NameSet defined_names(const onnx::GraphProto& graph) {
  NameSet names = initializer_names(graph);
  names.insert("");
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  return names;
}

Origin origin_of(const onnx::NodeProto& node) {
  if (!node.name().empty()) return {node.op_type(), node.name()};
  for (const std::string& output : node.output()) {
    if (!output.empty()) return {node.op_type(), output};
  }
  return {node.op_type(), ""};
}

Names CaptureFinder::captures_of(const onnx::NodeProto& node) {
  if (const auto found = found_.find(&node); found != found_.end()) return found->second;
  Names captures;
  std::unordered_set<std::string> seen;
  bool has_subgraph = false;
  for (const auto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    has_subgraph = true;
    const NameSet defined = defined_names(attribute.g());
    const auto use = [&](const std::string& name) {
      if (!defined.contains(name) && seen.insert(name).second) captures.push_back(name);
    };
    for (const auto& inner : attribute.g().node()) {
      for (const std::string& name : dependencies_of(inner)) use(name);
    }
    for (const auto& output : attribute.g().output()) use(output.name());
  }
  if (has_subgraph) found_[&node] = captures;
  return captures;
}

Names CaptureFinder::dependencies_of(const onnx::NodeProto& node) {
  Names names = captures_of(node);
  names.insert(names.begin(), node.input().begin(), node.input().end());
  return names;
}

std::vector<const onnx::NodeProto*> execution_order(const onnx::GraphProto& graph,
                                                    CaptureFinder& finder) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers.emplace(output, i);
  }
  producers.erase("");

  // A depth-first search with a stack of its own, since a chain may be a million nodes long.
  enum class State { unseen, open, placed };
  struct Visit {
    int node;
    Names waiting_for;
  };
  std::vector<State> states(graph.node_size(), State::unseen);
  std::vector<Visit> stack;
  const auto open = [&](int node) {
    states[node] = State::open;
    stack.push_back({node, finder.dependencies_of(graph.node(node))});
  };

  std::vector<const onnx::NodeProto*> order;
  for (int root = 0; root < graph.node_size(); ++root) {
    if (states[root] == State::unseen) open(root);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      if (visit.waiting_for.empty()) {
        states[visit.node] = State::placed;
        order.push_back(&graph.node(visit.node));
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.waiting_for.back());
      visit.waiting_for.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::open) {
        invalid("{}: the graph has a cycle, in which {} depends on itself",
                to_string(std::vector{origin_of(graph.node(visit.node))}), quote(producer->first));
      }
      if (states[producer->second] == State::unseen) open(producer->second);
    }
  }
  return order;
}

std::vector<const onnx::NodeProto*> execution_order(const onnx::GraphProto& graph) {
  CaptureFinder finder;
  return execution_order(graph, finder);
}

}  // namespace nnc::importer
