// Reverse-mode differentiation: the forward pass is copied onto a tape, and the Gradient node plays
// that backward.
#include <algorithm>

#include "core/builder/control_flow.h"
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

}  // namespace

Graph differentiate(Graph graph, const Options& options, const std::optional<Samples>& samples) {
  if (!find_gradient(graph)) return graph;
  // Whatever a loop does to its captures alone would otherwise be undone in every iteration.
  graph = hoist_invariants(gradients::spell_out_recurrence(graph, options), options);

  const Node& request = *find_gradient(graph);
  const std::size_t sinks = request.op.as<Gradient>()->outputs.size();
  const auto first = request.inputs.begin();
  gradients::Tape tape(graph, {first + 2 * sinks, request.inputs.end()}, {first, first + sinks});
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
