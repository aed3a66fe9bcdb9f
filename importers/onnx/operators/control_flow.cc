// If. Its branches take the values that they capture as inputs.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Subgraph read_branch(NodeReader& node, std::string_view name) {
  Subgraph branch = node.get<Subgraph>(name);
  if (branch->inputs.size() != node.capture_count()) invalid("{} must have no inputs", name);
  if (branch->outputs.size() != node.output_count()) {
    invalid("{} has {} outputs, but the node has {}", name, branch->outputs.size(),
            node.output_count());
  }
  return branch;
}

Translation import_if(NodeReader& node) {
  return Translation(Op(If{read_branch(node, "then_branch"), read_branch(node, "else_branch")}));
}

constexpr Operator kControlFlowOperators[] = {
    {"If", 1, {1, 1}, kVariadic, import_if},
};

}  // namespace

OperatorTable control_flow_operators() { return kControlFlowOperators; }

}  // namespace nnc::importer
