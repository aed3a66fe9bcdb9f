#include "core/ir/graph.h"

#include <algorithm>

#include "core/ir/traits.h"

namespace nnc {
namespace {

// A branch or a loop may give values to the symbols in its shapes, and their users have no edge.
bool has_effect(const Node& node) {
  if (traits_of(node.op).conduct.has_effect) return true;
  if (node.op.subgraphs().empty()) return false;
  return std::ranges::any_of(node.outputs,
                             [](const Value* output) { return !is_constant(output->type.shape); });
}

}  // namespace

std::string to_string(const std::vector<Origin>& origins) {
  std::string text;
  for (const auto& [op_type, name] : origins) {
    if (!text.empty()) text += " + ";
    text += printable(op_type) + (name.empty() ? "" : " " + quote(name));
  }
  return text;
}

std::vector<std::string> Declaration::key_texts() const {
  if (keys.value().dtype() == DType::string) return keys->to_strings();
  std::vector<std::string> texts;
  for (const std::int64_t key : keys->to_integers()) texts.push_back(std::to_string(key));
  return texts;
}

std::string to_string(const Declaration& declaration) {
  std::string text = declaration.dtype ? to_string(*declaration.dtype) : "?";
  text += declaration.shape ? to_string(*declaration.shape) : "[...]";
  if (declaration.structure == Structure::sequence) text = "sequence of " + text;
  return declaration.optional ? "optional " + text : text;
}

Graph::Graph(const Graph& other) : signature(other.signature) {
  for (const auto& value : other.values_) values_.push_back(std::make_unique<Value>(*value));
  const auto counterparts = [&](std::vector<Value*> values) {
    for (Value*& value : values) value = value ? values_[value->id].get() : nullptr;
    return values;
  };
  for (const auto& old : other.nodes_) {
    Node* node = add_node(old->op, counterparts(old->inputs), 0, old->origins);
    node->outputs = counterparts(old->outputs);
    for (Value* output : node->outputs) output->producer = node;
  }
  inputs = counterparts(other.inputs);
  outputs = counterparts(other.outputs);
}

Value* Graph::add_value(std::string name) {
  const int id = static_cast<int>(values_.size());
  return values_.emplace_back(new Value{.name = std::move(name), .id = id}).get();
}

Value* Graph::add_constant(Tensor tensor, std::string name) {
  Value* value = add_value(std::move(name));
  value->type = type_of(tensor);
  value->constant = std::move(tensor);
  return value;
}

Node* Graph::add_node(Op op, std::vector<Value*> inputs, std::size_t output_count,
                      std::vector<Origin> origins) {
  Node* node =
      nodes_.emplace_back(new Node{std::move(op), std::move(inputs), {}, std::move(origins)}).get();
  for (std::size_t i = 0; i < output_count; ++i) {
    node->outputs.emplace_back(add_value())->producer = node;
  }
  return node;
}

void Graph::move_to_front(const Node* node) {
  const auto place = std::ranges::find(nodes_, node, &std::unique_ptr<Node>::get);
  std::rotate(nodes_.begin(), place, place + 1);
}

bool Graph::any_node(const std::function<bool(const Node&)>& holds) const {
  const auto holds_within = [&](const Subgraph& inner) { return inner->any_node(holds); };
  return std::ranges::any_of(nodes_, [&](const auto& node) {
    return holds(*node) || std::ranges::any_of(node->op.subgraphs(), holds_within);
  });
}

std::vector<const Node*> Graph::nodes_needed_for(const std::vector<Value*>& results) const {
  std::vector<bool> needed(values_.size());
  for (const Value* result : results) needed[result->id] = true;
  const auto is_needed = [&](const Value* value) { return needed[value->id]; };

  std::vector<const Node*> kept;
  for (auto it = nodes_.rbegin(); it != nodes_.rend(); ++it) {
    const Node& node = **it;
    if (std::ranges::none_of(node.outputs, is_needed) && !has_effect(node)) continue;
    kept.push_back(&node);
    for (const Value* input : node.inputs) {
      if (input) needed[input->id] = true;
    }
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

void Graph::count_uses() {
  for (const auto& value : values_) value->uses = 0;
  for (const auto& node : nodes_) {
    for (Value* input : node->inputs) {
      if (input) ++input->uses;
    }
  }
  for (Value* output : outputs) ++output->uses;
}

void Graph::remove_dead_code() {
  const std::vector<const Node*> needed = nodes_needed_for(outputs);
  std::vector<bool> live(values_.size());
  for (const Value* input : inputs) live[input->id] = true;

  std::size_t kept = 0;
  for (auto& node : nodes_) {
    if (kept == needed.size() || node.get() != needed[kept]) continue;
    for (const Value* output : node->outputs) live[output->id] = true;
    std::swap(nodes_[kept++], node);
  }
  nodes_.resize(kept);
  count_uses();

  std::erase_if(values_, [&](const auto& value) { return !live[value->id] && value->uses == 0; });
  for (std::size_t i = 0; i < values_.size(); ++i) values_[i]->id = static_cast<int>(i);
}

}  // namespace nnc
