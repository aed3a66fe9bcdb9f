#include "core/ops/loops.h"

namespace nnc::ops {

Exprs general_loop(Builder& builder, const Expr& count, const Expr& condition, Exprs operands,
                   std::size_t carried, std::size_t results, const LoopBody& body) {
  const auto expand = [&](Builder&, const Exprs& in) {
    return body(in[0], Exprs(in.begin() + 2, in.end()));
  };
  operands.insert(operands.begin(), {count, condition});
  auto graph = std::make_shared<Graph>();
  for (std::size_t i = 0; i < operands.size(); ++i) graph->inputs.push_back(graph->add_value());
  const Composite step{.expand = std::make_shared<const Composite::Expansion>(expand)};
  graph->outputs = graph->add_node(step, graph->inputs, 1 + results, {})->outputs;
  return builder.emit_all(Loop{graph, static_cast<int>(carried)}, operands);
}

Expr element_at(const Expr& x, const Expr& index) {
  if (x.dim(0) != 0) return gather(x, index, 0);
  return x.builder().full(x.dtype(), subshape(x.shape(), 1, x.rank()), 0);
}

}  // namespace nnc::ops
