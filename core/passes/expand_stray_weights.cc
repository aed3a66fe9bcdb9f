#include <algorithm>
#include <unordered_set>

#include "core/builder/match.h"
#include "core/ir/weights.h"
#include "core/ops/packed_weights.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Fewer take no more room as floats than in a panel with its scales.
constexpr std::int64_t kFewestPackedWeights = 128;

// Adds the values of a graph that a layer reads as they are, but for being rearranged.
void find_weights(const Graph& graph, std::unordered_set<const Value*>& weights) {
  const auto is_found = [&](const Value* value) { return weights.contains(value); };
  for (auto next = graph.nodes().rbegin(); next != graph.nodes().rend(); ++next) {
    const Node& node = **next;
    for (const Subgraph& inner : node.op.subgraphs()) find_weights(*inner, weights);
    if (rearranges(node) && is_found(node.outputs[0])) weights.insert(node.inputs[0]);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (reads_narrow(node, i) || std::ranges::any_of(captured_as(node, i), is_found)) {
        weights.insert(node.inputs[i]);
      }
    }
  }
}

}  // namespace

Graph expand_stray_weights(const Graph& graph, const Options& options) {
  std::unordered_set<const Value*> weights;
  find_weights(graph, weights);
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const auto* op = site.node.op.as<Dequantize>();
    if (!op) return std::nullopt;
    const Value* result = site.node.outputs[0];
    const Exprs& in = site.inputs;
    if (!is_narrow_constant(result)) return std::nullopt;
    const bool is_large = product(result->type.shape).value() >= kFewestPackedWeights;
    if (weights.contains(result) && (is_large || op->rounds_activations)) return std::nullopt;
    const Expr codes = op->packed ? ops::unpacked(in[0], *op->packed) : in[0];
    return Exprs{(cast(codes, DType::float32) - in[2]) * in[1]};
  });
}

}  // namespace nnc
