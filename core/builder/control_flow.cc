#include "core/builder/control_flow.h"

#include <algorithm>

#include "core/builder/match.h"

namespace nnc {

Expr control_scalar(const Expr& x, DType dtype, std::string_view what) {
  if (!x) return x;
  if (x.dtype() != dtype || !x.size().range().contains(1)) {
    invalid("{} must be one {}, but is {}", what, dtype, x.type());
  }
  x.builder().require_equal(x.size(), 1, fmt::format("the size of {}", what));
  return reshape(x, {});
}

Captures::Captures(Exprs values) : values_(std::move(values)) {
  for (const Expr& value : values_) collect(value);
}

void Captures::collect(const Expr& value) {
  if (!value || value.structure() == Structure::none) return;
  if (value.structure() == Structure::sequence) {
    for (const Expr& element : value.elements()) collect(element);
  } else if (!value.constant() && !made_by<DimValues>(value)) {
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
  if (const auto* dims = made_by<DimValues>(value)) return inner.emit(*dims, {});
  return parameters[positions_.at(value.value())];
}

Exprs used(Exprs values, const std::vector<const Graph*>& subgraphs) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto uses = [&](const Graph* graph) { return graph->inputs.rbegin()[i]->uses > 0; };
    if (std::ranges::none_of(subgraphs, uses)) values.rbegin()[i] = {};
  }
  return values;
}

TypedSubgraph try_subgraph(Builder& builder, const std::vector<Type>& inputs,
                           const std::function<Exprs(Builder&, const Exprs&)>& body) {
  try {
    return {.graph = builder.subgraph(inputs, body)};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::invalid && error.kind() != Error::Kind::undecided) throw;
    return {.misfit = error};
  }
}

void forget_failure(Builder& builder) {
  if (Trace* trace = builder.context().trace) trace->failed_node = nullptr;
}

}  // namespace nnc
