#include <unordered_set>

#include "core/lowering/channel_dots.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// The Concat that the node filters, if that puts one step behind a history, and has one more use.
const Value* filtered_history(const Node& node) {
  if (!filters_whole_channels(node) || !node.inputs[1]->constant) return nullptr;
  const Value* whole = node.inputs[0];
  const auto* join = made_by<Concat>(whole);
  if (!join || join->axis < kFirstSpatialAxis || whole->producer->inputs.size() != 2)
    return nullptr;
  const Dim taps = product(node.op.as<Conv>()->window.kernel);
  const bool adds_one_step = whole->producer->inputs[1]->type.shape[join->axis] == 1;
  return adds_one_step && taps == whole->type.shape[join->axis] && taps != 1 && whole->uses == 2
             ? whole
             : nullptr;
}

bool drops_oldest_step(const Node& node) {
  const auto* cut = node.op.as<Slice>();
  const auto* join = cut ? made_by<Concat>(node.inputs[0]) : nullptr;
  return join && cut->axis == join->axis && cut->start == 1 && cut->step == 1 &&
         cut->extent + 1 == node.inputs[0]->type.shape[cut->axis];
}

Expr next_history(const Expr& past, const Expr& newest, int axis) {
  return concat({slice(past, axis, 1, past.dim(axis) - 1), newest}, axis);
}

// The newest step's term joins the residual.
Expr filter_apart(const Site& site, const Expr& past, const Expr& newest, int axis) {
  constexpr std::size_t kResidual = 3;
  Exprs inputs = site.inputs;
  inputs.resize(kResidual + 1);
  const Expr weights = inputs[1];
  const Expr term = newest * element(slice(weights, axis, past.dim(axis), 1), 1, 0);
  inputs[0] = past;
  inputs[1] = slice(weights, axis, 0, past.dim(axis));
  inputs[kResidual] = inputs[kResidual] ? term + inputs[kResidual] : term;
  Conv op = *site.node.op.as<Conv>();
  --op.window.kernel[axis - kFirstSpatialAxis];
  return site.builder.emit(op, inputs);
}

}  // namespace

bool filters_a_history(const Node& node) { return filtered_history(node) != nullptr; }

Graph shift_histories(const Graph& graph, const Options& options) {
  std::unordered_set<const Value*> filtered, shifted;
  graph.any_node([&](const Node& node) {
    if (const Value* whole = filtered_history(node)) filtered.insert(whole);
    if (drops_oldest_step(node)) shifted.insert(node.inputs[0]);
    return false;
  });
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const Value* whole = site.node.input(0);
    if (!filtered.contains(whole) || !shifted.contains(whole)) return std::nullopt;
    const int axis = made_by<Concat>(whole)->axis;
    const Expr past = site.mapped(whole->producer->inputs[0]);
    const Expr newest = site.mapped(whole->producer->inputs[1]);
    if (site.node.op.as<Slice>()) return Exprs{next_history(past, newest, axis)};
    return Exprs{filter_apart(site, past, newest, axis)};
  });
}

}  // namespace nnc
