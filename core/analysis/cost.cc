#include "core/analysis/cost.h"

#include "core/ir/ops.h"

namespace nnc {
namespace {

Dim count_multiply_adds(const Node& node) {
  const auto shape = [&](std::size_t input) -> const Shape& {
    return node.inputs[input]->type.shape;
  };
  const auto results = [&] { return product(node.outputs[0]->type.shape); };

  if (node.op.as<MatMul>() || node.op.as<FullyConnected>()) return results() * shape(0).back();
  if (const auto* conv = node.op.as<Conv>()) {
    const Dim taps = product(std::span(shape(1)).subspan(1));
    return taps * (conv->transposed ? product(shape(0)) : results());
  }
  if (node.op.as<Cell>() || node.op.as<Recurrent>()) {
    const Dim rows = product(std::span(shape(kX)).first(shape(kX).size() - 1));
    return rows * (product(shape(kW)) + product(shape(kR)));
  }
  if (const auto* branch = node.op.as<If>()) {
    return max(count_multiply_adds(*branch->then_branch),
               count_multiply_adds(*branch->else_branch));
  }
  if (const auto* loop = node.op.as<Loop>()) return loop->trips * count_multiply_adds(*loop->body);
  return 0;
}

}  // namespace

Dim count_multiply_adds(const Graph& graph) {
  Dim total = 0;
  for (const auto& node : graph.nodes()) total += count_multiply_adds(*node);
  return total;
}

bool is_quick(const Node& node) {
  constexpr std::int64_t kMostOperations = std::int64_t{1} << 30;
  const auto* pool = node.op.as<Pool>();
  const Dim operations = pool ? product(node.outputs[0]->type.shape) * product(pool->window.kernel)
                              : count_multiply_adds(node);
  return operations.value() <= kMostOperations;
}

}  // namespace nnc
