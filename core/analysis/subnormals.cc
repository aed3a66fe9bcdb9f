#include "core/analysis/subnormals.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ir/traits.h"

namespace nnc {
namespace {

bool carries_state(const Node& node) { return traits_of(node.op).conduct.recurs; }

// Whether it is a constant that, as a factor or a divisor, brings subnormal numbers back into view.
// The lowest float does not count, since attention masks multiply ones and zeros by it.
bool is_huge_factor(const Value* value, bool divides, bool may_change) {
  if (!value->constant || !is_float(value->type.dtype)) return false;
  if (may_change) return true;
  return std::ranges::any_of(value->constant->to_doubles(), [&](double element) {
    const double factor = divides ? 1 / element : element;
    return std::abs(factor) > 0x1p40 && factor != std::numeric_limits<float>::lowest();
  });
}

bool magnifies_subnormals(const Node& node, bool weights_may_change) {
  switch (traits_of(node.op).conduct.applies) {
    case Fn::Prod:
      return std::ranges::any_of(node.inputs, [&](const Value* x) {
        return is_huge_factor(x, false, weights_may_change);
      });
    case Fn::Div:
      return !node.inputs[1]->constant || is_huge_factor(node.inputs[1], true, weights_may_change);
    case Fn::Log:
    case Fn::Reciprocal:
    case Fn::Pow:
    case Fn::Sign: return true;
    default: return false;
  }
}

}  // namespace

bool should_flush_subnormals(const Graph& graph, bool weights_may_change) {
  const auto can_decay = [&](const StatePair& state) {
    return graph.signature.inputs[state.input].name != Signature::kGeneratorState;
  };
  return std::ranges::any_of(graph.signature.states, can_decay) || graph.any_node(carries_state) ||
         !graph.any_node(
             [&](const Node& node) { return magnifies_subnormals(node, weights_may_change); });
}

}  // namespace nnc
