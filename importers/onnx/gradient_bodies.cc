#include "importers/onnx/gradient_bodies.h"

#include <algorithm>
#include <set>

#include "importers/onnx/node_order.h"

namespace nnc::importer {
namespace {

bool is_gradient(const onnx::NodeProto& node) {
  return node.op_type() == "Gradient" && node.domain() == "ai.onnx.preview.training";
}

Names attribute_strings(const onnx::NodeProto& node, std::string_view name) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() != name) continue;
    if (attribute.has_s()) return {attribute.s()};
    return {attribute.strings().begin(), attribute.strings().end()};
  }
  return {};
}

// Whatever else its nodes read, such as a weight, it captures.
onnx::GraphProto named_part(const onnx::GraphProto& graph, const onnx::NodeProto& gradient) {
  onnx::GraphProto part;
  std::set<std::string> given, needed;
  for (const char* list : {"xs", "zs"}) {
    for (const std::string& name : attribute_strings(gradient, list)) {
      part.add_input()->set_name(name);
      given.insert(name);
    }
  }
  const auto need = [&](const std::string& name) {
    if (!name.empty() && !given.contains(name)) needed.insert(name);
  };
  for (const std::string& name : attribute_strings(gradient, "y")) {
    part.add_output()->set_name(name);
    need(name);
  }
  const std::vector<const onnx::NodeProto*> order = execution_order(graph);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (std::ranges::none_of((*node)->output(), is_needed)) continue;
    if ((*node)->op_type() == "Constant") continue;
    onnx::NodeProto& copy = *part.add_node() = **node;
    for (std::string& name : *copy.mutable_output()) {
      if (given.contains(name)) name += " (replaced)";
    }
    std::ranges::for_each(copy.input(), need);
    std::ranges::for_each(CaptureFinder().captures_of(copy), need);
  }
  std::reverse(part.mutable_node()->pointer_begin(), part.mutable_node()->pointer_end());
  return part;
}

std::int64_t nodes_within(const onnx::GraphProto& graph) {
  std::int64_t count = graph.node_size();
  for (const auto& node : graph.node()) {
    for (const auto& attribute : node.attribute()) count += nodes_within(attribute.g());
  }
  return count;
}

}  // namespace

void add_gradient_bodies(onnx::GraphProto& graph, const Limits& limits) {
  std::int64_t visited = 0;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (!is_gradient(node)) continue;
    onnx::GraphProto part = named_part(graph, node);
    // Gradients of gradients double it each time.
    visited += graph.node_size() + nodes_within(part);
    if (visited > limits.max_nodes) {
      over_limit("the model expands to more than {} nodes; raise the limit with --max-nodes",
                 limits.max_nodes);
    }
    onnx::AttributeProto& body = *node.add_attribute();
    body.set_name("body");
    body.set_type(onnx::AttributeProto::GRAPH);
    *body.mutable_g() = std::move(part);
  }
}

}  // namespace nnc::importer
