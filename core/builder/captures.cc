#include "core/builder/captures.h"

namespace nnc {
namespace {

const Op* known_dims_op(const Expr& value) {
  const Node* producer = value.value()->producer;
  return producer && producer->op.as<DimValues>() ? &producer->op : nullptr;
}

}  // namespace

Captures::Captures(Exprs values) : values_(std::move(values)) {
  for (const Expr& value : values_) collect(value);
}

void Captures::collect(const Expr& value) {
  if (!value || value.structure() == Structure::none) return;
  if (value.structure() == Structure::sequence) {
    for (const Expr& element : value.elements()) collect(element);
  } else if (!value.constant() && !known_dims_op(value)) {
    if (positions_.emplace(value.value(), inputs_.size()).second) inputs_.push_back(value);
  }
}

std::vector<Type> Captures::input_types() const {
  std::vector<Type> types;
  for (const Expr& input : inputs_) types.push_back(input.type());
  return types;
}

Exprs Captures::inside(Builder& inner, const Exprs& parameters) const {
  Exprs values;
  for (const Expr& value : values_) values.push_back(translate(inner, value, parameters));
  return values;
}

Expr Captures::translate(Builder& inner, const Expr& value, const Exprs& parameters) const {
  if (!value) return {};
  if (value.structure() == Structure::none) return inner.none();
  if (value.structure() == Structure::sequence) {
    Exprs elements;
    for (const Expr& element : value.elements()) {
      elements.push_back(translate(inner, element, parameters));
    }
    return inner.sequence(value.dtype(), elements);
  }
  if (const Tensor* tensor = value.constant()) return inner.constant(*tensor);
  if (const Op* op = known_dims_op(value)) return inner.emit(*op, {});
  return parameters[positions_.at(value.value())];
}

}  // namespace nnc
