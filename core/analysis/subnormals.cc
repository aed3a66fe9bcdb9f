#include "core/analysis/subnormals.h"

#include <algorithm>

#include "core/ir/traits.h"

namespace nnc {
namespace {

bool carries_state(const Node& node) { return traits_of(node.op).conduct.recurs; }

bool magnifies_subnormals(const Node& node) {
  const Fn function = traits_of(node.op).conduct.applies;
  if (function == Fn::Div) return !node.inputs[1]->constant;
  return function == Fn::Log || function == Fn::Reciprocal || function == Fn::Pow;
}

}  // namespace

bool should_flush_subnormals(const Graph& graph) {
  const auto can_decay = [&](const StatePair& state) {
    return graph.signature.inputs[state.input].name != Signature::kGeneratorState;
  };
  return std::ranges::any_of(graph.signature.states, can_decay) || graph.any_node(carries_state) ||
         !graph.any_node(magnifies_subnormals);
}

}  // namespace nnc
