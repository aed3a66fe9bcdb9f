// Reverse-mode differentiation: the forward pass is copied onto a tape, and the Gradient node plays
// that backward.
#include <algorithm>

#include "core/builder/control_flow.h"
#include "core/ops/attention.h"
#include "core/passes/passes.h"
#include "core/transforms/gradients/rules.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

const Node* find_gradient(const Graph& graph) {
  const auto found = std::ranges::find_if(
      graph.nodes(), [](const auto& node) { return node->op.kind() == OpKind::Gradient; });
  return found == graph.nodes().end() ? nullptr : found->get();
}

// A real number that decides a shape, such as a Resize's region, became a constant. The result
// still varies with it, so its gradient would be a false zero.
void refuse_decided_reals(const Graph& graph, const std::vector<Value*>& sources) {
  for (const auto& node : graph.nodes()) {
    const auto* check = node->op.as<Assert>();
    if (!check || check->fault != Fault::value_changed) continue;
    if (!is_float(node->inputs[0]->type.dtype)) continue;
    const gradients::Paths paths(graph, sources, {node->inputs[0]});
    if (std::ranges::any_of(sources, [&](const Value* source) { return paths.holds(source); })) {
      unsupported("{}: a value that decides a shape has no gradient", to_string(node->origins));
    }
  }
}

std::optional<Exprs> spell_out_attention(const Site& site) {
  const auto* op = site.node.op.as<Attention>();
  if (!op) return std::nullopt;
  return Exprs{ops::spelled_out(*op, site.inputs)};
}

}  // namespace

Graph differentiate(Graph graph, const Options& options, const std::optional<Samples>& samples) {
  if (!find_gradient(graph)) return graph;
  if (graph.any_node([](const Node& node) { return node.op.as<Attention>() != nullptr; })) {
    graph = rewrite(graph, options, spell_out_attention);
  }
  // Whatever a loop does to its captures alone would otherwise be undone in every iteration.
  graph = hoist_invariants(gradients::spell_out_recurrence(graph, options), options);

  const Node& request = *find_gradient(graph);
  const std::size_t sinks = request.op.as<Gradient>()->outputs.size();
  const auto first = request.inputs.begin();
  const std::vector<Value*> sources(first + 2 * sinks, request.inputs.end());
  refuse_decided_reals(graph, sources);
  gradients::Tape tape(graph, sources, {first, first + sinks});
  const auto rule = [&](const Site& site) -> std::optional<Exprs> {
    if (&site.node != &request) return tape.record(site);
    Exprs totals;
    for (const auto& adjoint :
         tape.pull_back(rest(site.inputs, 2 * sinks), part(site.inputs, sinks, sinks))) {
      totals.push_back(cast(adjoint.total(), request.outputs[totals.size()]->type.dtype));
    }
    return totals;
  };

  BuildContext context{.options = options, .samples = samples};
  context.symbol_names.enter(graph);
  Builder builder(context);
  Exprs inputs;
  for (const Value* input : graph.inputs) inputs.push_back(builder.input(input->name, input->type));
  return builder.finish(builder.inline_graph(graph, inputs, {}, rule), graph.signature);
}

}  // namespace nnc
