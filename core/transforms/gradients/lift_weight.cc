#include "core/transforms/gradients/lift_weight.h"

#include <algorithm>

#include "core/ir/ops.h"

namespace nnc {
namespace {

Value* own_weight(const Graph& graph, const std::string& name) {
  for (const auto& value : graph.values()) {
    if (value->constant && value->name == name) return value.get();
  }
  return nullptr;
}

bool holds_weight(const Graph& graph, const std::string& name);

bool holds_weight(const Op& op, const std::string& name) {
  return std::ranges::any_of(op.subgraphs(),
                             [&](const Subgraph& inner) { return holds_weight(*inner, name); });
}

bool holds_weight(const Graph& graph, const std::string& name) {
  return own_weight(graph, name) || std::ranges::any_of(graph.nodes(), [&](const auto& node) {
           return holds_weight(node->op, name);
         });
}

class WeightLifter {
 public:
  explicit WeightLifter(const std::string& name) : name_(name) {}

  // A graph's own weight hides any of that name further in.
  void lift(Graph& graph, Value* input) {
    if (Value* weight = own_weight(graph, name_)) {
      if (found && !same_contents(*found, *weight->constant)) {
        invalid("several subgraphs have a weight {}, and they differ", quote(name_));
      }
      found = *weight->constant;
      for (const auto& node : graph.nodes()) std::ranges::replace(node->inputs, weight, input);
      std::ranges::replace(graph.outputs, weight, input);
      weight->name.clear();
      return;
    }
    for (const auto& node : graph.nodes()) {
      if (!holds_weight(node->op, name_)) continue;
      node->op = capturing(node->op);
      node->inputs.push_back(input);
    }
  }

  std::optional<Tensor> found;

 private:
  // The op with the weight as its last capture.
  Op capturing(const Op& op) {
    std::vector<Subgraph> graphs;
    for (const Subgraph& old : op.subgraphs()) {
      const auto graph = std::make_shared<Graph>(*old);
      graph->inputs.push_back(graph->add_value(name_));
      lift(*graph, graph->inputs.back());
      graph->count_uses();
      graphs.push_back(graph);
    }
    if (op.as<If>()) return If{graphs[0], graphs[1]};
    if (const auto* loop = op.as<Loop>()) return Loop{graphs[0], loop->carried};
    const Composite& composite = *op.as<Composite>();
    if (!composite.with_capture) unsupported("it lies within {}", printable(composite.name));
    return composite.with_capture(graphs);
  }

  const std::string& name_;
};

}  // namespace

std::optional<Tensor> lift_weight(Graph& graph, const std::string& name, Value* input) {
  WeightLifter lifter(name);
  lifter.lift(graph, input);
  return lifter.found;
}

std::vector<std::string> float_weights(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& value : graph.values()) {
    const bool is_weight = value->constant && is_float(value->type.dtype) && !value->name.empty();
    if (is_weight && value->constant->size() > 1) names.push_back(value->name);
  }
  for (const auto& node : graph.nodes()) {
    for (const Subgraph& inner : node->op.subgraphs()) {
      std::ranges::copy(float_weights(*inner), std::back_inserter(names));
    }
  }
  return names;
}

}  // namespace nnc
