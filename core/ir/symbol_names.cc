#include "core/ir/symbol_names.h"

namespace nnc {

void SymbolNames::enter(const Shape& shape) {
  for (const Dim& dim : shape) {
    for (const Symbol& symbol : dim.symbols()) takers_.emplace(symbol.name, 1);
  }
}

void SymbolNames::enter(const Node& node) {
  for (const Symbol& symbol : node.op.symbols()) takers_.emplace(symbol.name, 1);
  for (const Value* output : node.outputs) enter(output->type.shape);
  for (const Subgraph& subgraph : node.op.subgraphs()) enter(*subgraph);
}

void SymbolNames::enter(const Graph& graph) {
  for (const Value* input : graph.inputs) enter(input->type.shape);
  for (const auto& node : graph.nodes()) enter(*node);
}

std::string SymbolNames::take(const std::string& hint) {
  std::string name = hint;
  while (!takers_.emplace(name, 1).second) name = fmt::format("{}_{}", hint, ++takers_[hint]);
  return name;
}

std::string SymbolNames::list() const {
  std::string text;
  for (const auto& entry : takers_) text += " " + quote(entry.first);
  return text;
}

}  // namespace nnc
