#include "core/analysis/subnormals.h"

#include "core/ir/ops.h"

namespace nnc {
namespace {

bool carries_state(const Node& node) {
  return node.op.as<Cell>() || node.op.as<Recurrent>() || node.op.as<Loop>();
}

Fn function_of(const Op& op) {
  if (const auto* unary = op.as<Unary>()) return unary->function.fn;
  if (const auto* elementwise = op.as<Elementwise>()) return elementwise->function;
  if (const auto* conv = op.as<Conv>()) return conv->activation.fn;
  if (const auto* dense = op.as<FullyConnected>()) return dense->activation.fn;
  return Fn::Identity;
}

bool magnifies_subnormals(const Node& node) {
  const Fn function = function_of(node.op);
  if (function == Fn::Div) return !node.inputs[1]->constant;
  return function == Fn::Log || function == Fn::Reciprocal || function == Fn::Pow;
}

}  // namespace

bool should_flush_subnormals(const Graph& graph) {
  return !graph.signature.states.empty() || graph.any_node(carries_state) ||
         !graph.any_node(magnifies_subnormals);
}

}  // namespace nnc
