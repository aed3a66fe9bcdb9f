#include "core/ir/weights.h"

#include <algorithm>

#include "core/ir/ops.h"

namespace nnc {

bool is_narrow_constant(const Value* value) {
  const auto* cast = made_by<Cast>(value);
  if (!cast && !made_by<Dequantize>(value)) return false;
  const std::vector<Value*>& inputs = value->producer->inputs;
  const DType stored = inputs[0]->type.dtype;
  return (cast ? is_half(stored) && cast->to == DType::float32 : bit_width(stored) <= 8) &&
         std::ranges::all_of(inputs,
                             [](const Value* input) { return input->constant.has_value(); });
}

bool takes_weights(const Node& node, std::size_t input) {
  switch (node.op.kind()) {
    case OpKind::MatMul:
    case OpKind::FullyConnected:
    case OpKind::Conv: return input == 1;
    case OpKind::Cell:
    case OpKind::Recurrent: return input == kW || input == kR;
    case OpKind::ForwardSteps:
    case OpKind::BackwardSteps: return input == kR;
    default: return false;
  }
}

bool reads_narrow(const Node& node, std::size_t input) {
  const auto* gather = node.op.as<Gather>();
  return gather ? input == 0 && gather->axis == 0 && !gather->depth : takes_weights(node, input);
}

bool rearranges(const Node& node) {
  return node.op.as<Reshape>() || node.op.as<Transpose>() || node.op.as<Slice>();
}

std::vector<const Value*> captured_as(const Node& node, std::size_t input) {
  if (const auto* op = node.op.as<If>(); op && input > 0) {
    return {op->then_branch->inputs[input - 1], op->else_branch->inputs[input - 1]};
  }
  if (const auto* op = node.op.as<Loop>(); op && static_cast<int>(input) >= 2 + op->carried) {
    return {op->body->inputs[input]};
  }
  return {};
}

}  // namespace nnc
