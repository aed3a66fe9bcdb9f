#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/analysis/shape_inference.h"
#include "core/builder/loop.h"
#include "core/ir/traits.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

using Values = std::vector<Value*>;

// Whether some data makes it stop the run.
bool can_fail(const Node& node) {
  return traits_of(node.op).conduct.can_fail || divides_integers(node) ||
         !infer_types(node.op, node.inputs).assumptions.empty();
}

// Finds the nodes of a body that depend only on its captures.
class Invariants {
 public:
  Invariants(const Graph& body, std::size_t first_capture, bool always_runs)
      : values_(body.inputs.begin() + first_capture, body.inputs.end()),
        local_symbols_(local_symbols(body)) {
    for (const auto& node : body.nodes()) {
      if (!is_invariant(*node) || (!always_runs && can_fail(*node))) continue;
      nodes_.push_back(node.get());
      members_.insert(node.get());
      values_.insert(node->outputs.begin(), node->outputs.end());
    }
  }

  const std::vector<const Node*>& nodes() const { return nodes_; }
  bool holds(const Node& node) const { return members_.contains(&node); }

 private:
  bool is_invariant(const Node& node) const {
    const auto is_fixed = [&](const Value* input) {
      return !input || input->constant || values_.contains(input);
    };
    const auto is_local = [&](const Symbol& symbol) {
      return local_symbols_.contains(symbol.name);
    };
    const Conduct conduct = traits_of(node.op).conduct;
    // A check goes along with the nodes that rely on it.
    const bool must_stay = conduct.varies || (conduct.has_effect && !node.op.as<Assert>());
    return !must_stay && node.op.subgraphs().empty() &&
           std::ranges::all_of(node.inputs, is_fixed) &&
           std::ranges::none_of(node.op.symbols(), is_local);
  }

  std::unordered_set<const Value*> values_;
  std::set<std::string> local_symbols_;
  std::vector<const Node*> nodes_;
  std::unordered_set<const Node*> members_;
};

// A graph of some of another's nodes.
Subgraph extract(const Values& inputs, const std::vector<const Node*>& nodes,
                 const Values& outputs) {
  auto graph = std::make_shared<Graph>();
  std::unordered_map<const Value*, Value*> copies{{nullptr, nullptr}};
  const auto copies_of = [&](const Values& values) {
    Values result;
    for (const Value* value : values) {
      if (!copies.contains(value)) copies[value] = graph->add_constant(*value->constant);
      result.push_back(copies[value]);
    }
    return result;
  };
  const auto adopt = [&](const Value* value, Value* copy) {
    copy->name = value->name;
    copy->type = value->type;
    return copies[value] = copy;
  };
  for (const Value* input : inputs) graph->inputs.push_back(adopt(input, graph->add_value()));
  for (const Node* node : nodes) {
    const Node* copy =
        graph->add_node(node->op, copies_of(node->inputs), node->outputs.size(), node->origins);
    for (std::size_t i = 0; i < copy->outputs.size(); ++i)
      adopt(node->outputs[i], copy->outputs[i]);
  }
  graph->outputs = copies_of(outputs);
  graph->count_uses();
  return graph;
}

std::optional<Exprs> hoist(const Site& site) {
  const auto* loop = site.node.op.as<Loop>();
  if (!loop) return std::nullopt;
  const Graph& body = *loop->body;
  const std::size_t first_capture = 2 + loop->carried;
  const Invariants invariants(body, first_capture, !site.inputs[1] && provably_lt(0, loop->trips));
  if (invariants.nodes().empty()) return std::nullopt;

  // The hoisted values become further captures. The builder drops those that the body ignores.
  Values hoisted;
  for (const Node* node : invariants.nodes()) {
    hoisted.insert(hoisted.end(), node->outputs.begin(), node->outputs.end());
  }
  const Values captures(body.inputs.begin() + first_capture, body.inputs.end());
  const Exprs computed =
      site.builder.inline_graph(*extract(captures, invariants.nodes(), hoisted),
                                Exprs(site.inputs.begin() + first_capture, site.inputs.end()));

  std::vector<const Node*> remaining;
  for (const auto& node : body.nodes()) {
    if (!invariants.holds(*node)) remaining.push_back(node.get());
  }
  Values body_inputs = body.inputs;
  body_inputs.insert(body_inputs.end(), hoisted.begin(), hoisted.end());
  Exprs inputs = site.inputs;
  inputs.insert(inputs.end(), computed.begin(), computed.end());
  const Loop lighter{extract(body_inputs, remaining, body.outputs), loop->carried, loop->trips};
  return site.builder.emit_all(lighter, inputs);
}

}  // namespace

Graph hoist_invariants(const Graph& graph, const Options& options) {
  // Work leaves a nest of loops one level in each round.
  bool again = false;
  const Rule rule = [&](const Site& site) {
    std::optional<Exprs> results = hoist(site);
    again |= results && site.builder.context().nesting > 1;
    return results;
  };
  Graph result = rewrite(graph, options, rule);
  for (std::int64_t round = 1; std::exchange(again, false) && round < options.limits.max_nesting;
       ++round) {
    result = rewrite(result, options, rule);
  }
  return result;
}

}  // namespace nnc
