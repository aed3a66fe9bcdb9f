#include <algorithm>
#include <utility>

#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

constexpr int kLoopControls = 2;  // before the carried values, in a Loop's inputs and its body's

std::optional<Dim> iteration_of(const Graph& body) {
  for (const auto& node : body.nodes()) {
    const auto* measure = node->op.as<Measure>();
    if (measure && node->inputs[0] == body.inputs[0]) return Dim(measure->symbol);
  }
  return std::nullopt;
}

// The item, if all that the body does with carried value `k` is list[iteration] = item.
Value* item_set_in(const Loop& loop, int k, const Dim& iteration) {
  const Value *list = loop.body->inputs[kLoopControls + k], *next = loop.body->outputs[1 + k];
  const auto* join = made_by<Concat>(next);
  if (!join || join->axis != 0 || next->producer->inputs.size() != 3) return nullptr;
  const std::vector<Value*>& parts = next->producer->inputs;
  const auto is_part = [&](const Value* part, const Dim& start, const Dim& end) {
    const auto* slice = made_by<Slice>(part);
    return slice && part->producer->inputs[0] == list && part->uses == 1 && slice->axis == 0 &&
           slice->step == 1 && slice->start == start && slice->extent == end - start;
  };
  const bool fills_it = list->type.shape[0] == loop.trips && list->uses == 2 && next->uses == 1 &&
                        is_part(parts[0], 0, iteration) &&
                        is_part(parts[2], iteration + 1, loop.trips);
  return fills_it ? parts[1] : nullptr;
}

std::optional<Exprs> with_lists_scanned(const Site& site) {
  const auto* loop = site.node.op.as<Loop>();
  const std::optional<Dim> iteration =
      loop && !site.inputs[1] ? iteration_of(*loop->body) : std::nullopt;
  for (int k = 0; iteration && k < loop->carried; ++k) {
    Value* item = item_set_in(*loop, k, *iteration);
    if (!item) continue;

    // The list moves to the end of the inputs, where nothing reads it, and of the outputs.
    const auto to_end = [](auto& values, int index) {
      std::rotate(values.begin() + index, values.begin() + index + 1, values.end());
    };
    const auto from_end = [](Exprs& values, int index) {
      std::rotate(values.begin() + index, values.end() - 1, values.end());
    };
    Exprs inputs = site.inputs;
    std::vector<Value*> parameters = loop->body->inputs, results = loop->body->outputs;
    to_end(inputs, kLoopControls + k);
    to_end(parameters, kLoopControls + k);
    to_end(results, 1 + k);
    results.back() = item;
    std::vector<Type> types;
    types.reserve(parameters.size());
    for (const Value* parameter : parameters) types.push_back(parameter->type);
    const Subgraph body = site.builder.subgraph(types, [&](Builder& inner, Exprs given) {
      from_end(given, kLoopControls + k);
      return inner.inline_graph(*loop->body, given, results);
    });
    Exprs outputs = site.builder.emit_all(Loop{body, loop->carried - 1, loop->trips}, inputs);
    outputs.back() = squeeze(outputs.back(), {1});
    from_end(outputs, k);
    return outputs;
  }
  return std::nullopt;
}

}  // namespace

// A rewrite takes one list of each loop.
Graph scan_filled_lists(const Graph& graph, const Options& options) {
  bool changed = false;
  const Rule rule = [&](const Site& site) {
    std::optional<Exprs> outputs = with_lists_scanned(site);
    changed |= outputs.has_value();
    return outputs;
  };
  Graph result = rewrite(graph, options, rule);
  while (std::exchange(changed, false)) result = rewrite(result, options, rule);
  return result;
}

}  // namespace nnc
