#include "core/builder/match.h"
#include "core/ir/weights.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

bool is_narrow(const Value* value) {
  while (value->producer && rearranges(*value->producer)) value = value->producer->inputs[0];
  return is_narrow_constant(value);
}

Expr turned(const Expr& matrices) { return move_axis(matrices, -1, -2); }

}  // namespace

bool has_weights_on_the_left(const Node& node) {
  if (!node.op.as<MatMul>() && !node.op.as<FullyConnected>()) return false;
  const Value *left = node.inputs[0], *right = node.inputs[1];
  return (left->constant || is_narrow(left)) && !right->constant && !is_narrow(right) &&
         left->type.shape.size() == 2 && left->type.dtype == DType::float32;
}

Graph move_weights_right(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    if (!has_weights_on_the_left(site.node)) return std::nullopt;
    if (site.node.inputs[0]->constant && options.weights != DType::int8) return std::nullopt;
    const Exprs& in = site.inputs;
    const auto* dense = site.node.op.as<FullyConnected>();
    const Expr rows = dense && dense->transposed_weights ? in[1] : turned(in[1]);
    Expr y = turned(site.builder.emit(FullyConnected{.transposed_weights = true}, {rows, in[0]}));
    for (std::size_t addend = 2; addend < in.size(); ++addend) {
      if (in[addend]) y = y + in[addend];
    }
    return Exprs{dense ? unary(dense->activation, y) : y};
  });
}

}  // namespace nnc
