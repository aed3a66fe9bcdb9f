#include "core/lowering/in_place.h"

#include <algorithm>
#include <unordered_set>

#include "core/ir/traits.h"

namespace nnc {
namespace {

std::size_t position_of(const Value* value, const std::vector<Value*>& values) {
  return std::ranges::find(values, value) - values.begin();
}

// The operand that a result is a changed copy of, or null.
const Value* previous_version(const Value* value) {
  const Node* node = value->producer;
  if (!node) return nullptr;
  const std::size_t index = position_of(value, node->outputs);
  if (const auto* loop = node->op.as<Loop>()) {
    return static_cast<int>(index) < loop->carried ? node->inputs[2 + index] : nullptr;
  }
  if (const auto* branch = node->op.as<If>()) {
    const std::optional<std::size_t> input = updated_input(*branch, index);
    return input ? node->inputs[1 + *input] : nullptr;
  }
  return node->op.as<Scatter>() || node->op.as<Reshape>() ? node->inputs[0] : nullptr;
}

const Value* first_version(const Value* value) {
  while (const Value* previous = previous_version(value)) value = previous;
  return value;
}

// Later nodes may depend on it without reading a result: on its check, or on a symbol that it sets.
bool keeps_its_place(const Node& node) {
  const auto is_symbolic = [](const Value* result) { return !is_constant(result->type.shape); };
  return traits_of(node.op).conduct.has_effect ||
         (node.op.as<If>() && std::ranges::any_of(node.outputs, is_symbolic));
}

}  // namespace

std::optional<std::size_t> updated_input(const If& op, std::size_t index) {
  std::optional<std::size_t> found;
  for (const Subgraph& branch : {op.then_branch, op.else_branch}) {
    if (branch->outputs.empty()) continue;  // it only fails
    const Value* result = branch->outputs[index];
    const std::size_t input = position_of(first_version(result), branch->inputs);
    if (input == branch->inputs.size() || input != found.value_or(input)) return std::nullopt;
    if (branch->inputs[input]->type != op.results[index] || result->type != op.results[index])
      return std::nullopt;
    found = input;
  }
  return found;
}

std::vector<const Node*> reads_first(const Graph& graph, const std::vector<const Value*>& owned) {
  std::vector<const Node*> order;
  std::vector<const Node*> waiting;
  std::unordered_set<const Value*> awaited;
  const auto is_awaited = [&](const Value* value) { return awaited.contains(value); };
  const auto is_update = [&](const Value* value) {
    return !owned.empty() && !value->producer->op.as<Reshape>() &&
           std::ranges::count(owned, first_version(value)) > 0;
  };
  const auto stop_waiting = [&] {
    order.insert(order.end(), waiting.begin(), waiting.end());
    waiting.clear();
    awaited.clear();
  };
  for (const auto& node : graph.nodes()) {
    if (std::ranges::none_of(node->inputs, is_awaited) &&
        std::ranges::none_of(node->outputs, is_update)) {
      order.push_back(node.get());
      continue;
    }
    waiting.push_back(node.get());
    awaited.insert(node->outputs.begin(), node->outputs.end());
    if (keeps_its_place(*node)) stop_waiting();
  }
  stop_waiting();
  return order;
}

Ownership::Ownership(const std::vector<const Node*>& order, const std::vector<Value*>& outputs,
                     const std::vector<View>& owned) {
  for (const View& view : owned) tenants_.try_emplace(view.address.index);
  for (std::size_t time = 0; time < order.size(); ++time) {
    times_[order[time]] = time;
    for (const Value* input : order[time]->inputs) last_reads_[input] = time;
  }
  for (const Value* output : outputs) last_reads_[output] = order.size();
}

void Ownership::note(const Value* value, const View& view) {
  const auto buffer = tenants_.find(view.address.index);
  if (view.address.space == Space::scratch && buffer != tenants_.end() &&
      last_reads_.contains(value)) {
    buffer->second.push_back(value);
  }
}

std::optional<std::vector<const Value*>> Ownership::release(const Node& node, const Value* target,
                                                            const View& view) {
  const auto buffer = tenants_.find(view.address.index);
  if (view.address.space != Space::scratch || buffer == tenants_.end() || !view.is_dense())
    return std::nullopt;
  const std::size_t now = times_.at(&node);
  if (last_reads_.at(target) > now || std::ranges::count(node.inputs, target) > 1)
    return std::nullopt;

  std::vector<const Value*> evicted;
  double elements = 0;
  for (const Value* tenant : buffer->second) {
    if (tenant == target || last_reads_.at(tenant) < now) continue;
    evicted.push_back(tenant);
    elements += static_cast<double>(product(tenant->type.shape).range().max);
  }
  if (elements > static_cast<double>(view.size().range().max))
    return std::nullopt;  // dearer than a copy
  buffer->second.clear();
  return evicted;
}

}  // namespace nnc
