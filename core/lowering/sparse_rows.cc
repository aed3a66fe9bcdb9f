#include "core/lowering/sparse_rows.h"

#include "core/ir/ops.h"
#include "core/ir/traits.h"

namespace nnc {
namespace {

bool comes_from_relu(const Value* value) {
  for (; value->producer; value = value->producer->inputs[0]) {
    const Traits traits = traits_of(value->producer->op);
    if (traits.role != Role::movement) return traits.conduct.applies == Fn::Relu;
  }
  return false;
}

// Zero times anything else is not zero.
bool holds_finite_floats(const Value& weights) {
  if (!weights.constant || weights.type.dtype != DType::float32) return false;
  constexpr std::uint32_t kExponent = 0x7f800000;
  const Tensor values = weights.constant->loaded();
  bool is_finite = true;
  for (const std::uint32_t bits : values.as<std::uint32_t>()) {
    is_finite &= (bits & kExponent) != kExponent;
  }
  return is_finite;
}

}  // namespace

bool may_skip_zeros(const Node& layer, const Options& options) {
  constexpr std::int64_t kFewestWeights = 8 << 10;
  // Of those at the least, as a batch of streams has.
  constexpr std::int64_t kMostRows = 2;
  if (!options.optimize || options.swappable || !options.target->is_desktop()) {
    return false;
  }
  const Value& weights = *layer.inputs[1];
  const Dim size = product(weights.type.shape);
  const Dim work = traits_of(layer.op).work(layer).multiply_adds;
  const Dim all_weights = layer.op.as<Cell>() ? size + product(layer.inputs[kR]->type.shape) : size;
  return provably_le(kFewestWeights, size) &&
         work.range().min <= kMostRows * all_weights.range().min &&
         comes_from_relu(layer.inputs[0]) && holds_finite_floats(weights);
}

}  // namespace nnc
