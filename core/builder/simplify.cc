#include <algorithm>

#include "core/builder/match.h"
#include "core/builder/shortcuts.h"
#include "core/ir/traits.h"

namespace nnc {
namespace {

bool changes_nothing(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  if (inputs.empty() || types.size() != 1 || types[0] != inputs[0].type()) return false;
  switch (op.kind()) {
    case OpKind::Cast: return !op.as<Cast>()->is_stated || !inputs[0].value()->producer;
    case OpKind::Reshape:
    case OpKind::Expand:
    case OpKind::Pad:
    case OpKind::Reduce:
    case OpKind::Concat: return true;
    case OpKind::Unary: return op.as<Unary>()->function.fn == Fn::Identity;
    case OpKind::Elementwise: return inputs.size() == 1;
    case OpKind::Slice: return op.as<Slice>()->step == 1;
    case OpKind::Transpose: return std::ranges::is_sorted(op.as<Transpose>()->permutation);
    default: return false;
  }
}

// Two movements of one kind in a row are one.
Expr merge_movement(const Op& op, const Expr& x) {
  if (op.as<Reshape>() && made_by<Reshape>(x)) return reshape(operand(x), op.as<Reshape>()->shape);
  if (op.as<Transpose>() && made_by<Transpose>(x)) {
    Extents order;
    for (const std::int64_t axis : op.as<Transpose>()->permutation) {
      order.push_back(made_by<Transpose>(x)->permutation[axis]);
    }
    return transpose(operand(x), order);
  }
  return {};
}

// One known index is a slice, which stays a view even where the axis has a symbolic length.
Expr gather_as_slice(const Gather& op, const Candidate& candidate) {
  const Expr& x = candidate.inputs[0];
  const Expr& indices = candidate.inputs[1];
  const auto known = indices.size() == 1 ? candidate.builder.known_dims(indices) : std::nullopt;
  if (op.depth || !known) return {};
  const Dim& index = known->front();
  const Dim& length = x.dim(op.axis);
  if (index.range().min >= length.range().max || index.range().max < -length.range().max) {
    invalid("the index {} is out of range for an axis of length {}", index, length);
  }
  const bool from_end = provably_lt(index, 0);
  if (!from_end && !provably_le(0, index)) return {};
  return reshape(slice(x, op.axis, from_end ? length + index : index, 1), candidate.types[0].shape);
}

Expr canonical_form(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  if (changes_nothing(candidate)) return inputs[0];
  if (op.as<MatMul>() && inputs[1].rank() == 2) return builder.emit(FullyConnected{}, inputs);
  if (const auto* gather = op.as<Gather>()) return gather_as_slice(*gather, candidate);
  if (const auto* values = op.as<DimValues>(); values && is_constant(values->values)) {
    return builder.constant(
        Tensor::from_integers(values->dtype, values->extents, to_extents(values->values)));
  }
  if (traits_of(op).role == Role::movement && builder.options().optimize) {
    return merge_movement(op, inputs[0]);
  }
  return {};
}

}  // namespace

std::optional<Exprs> simplify(const Candidate& candidate) {
  if (const Expr result = canonical_form(candidate)) return Exprs{result};
  return std::nullopt;
}

std::optional<Exprs> widen(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  const auto is_narrow = [](const Expr& x) { return x && is_narrow_float(x.dtype()); };
  const auto narrow = std::ranges::find_if(inputs, is_narrow);
  if (narrow == inputs.end() || traits_of(op).role != Role::arithmetic) return std::nullopt;
  Exprs widened;
  for (const Expr& x : inputs) widened.push_back(is_narrow(x) ? cast(x, DType::float32) : x);
  Exprs results = builder.emit_all(op, widened);
  for (Expr& result : results) {
    if (result.dtype() == DType::float32) result = cast(result, narrow->dtype());
  }
  return results;
}

}  // namespace nnc
