#include "core/ops/variables.h"

#include <algorithm>

namespace nnc::ops {

Expr initial_value(Builder& builder, const Variable& variable) {
  const auto& [name, type, initial] = variable;
  return expand(initial ? builder.constant(*initial) : builder.scalar(type.dtype, 0), type.shape);
}

bool starts_at_zero(const Variable& variable, const Options& options) {
  if (!variable.initial) return true;
  if (options.swappable) return false;
  const std::span bytes(variable.initial->data(), variable.initial->byte_size());
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{}; });
}

Exprs stored_or_initial(const std::vector<Variable>& variables, Exprs stored, const Expr& has_run) {
  Builder& builder = has_run.builder();
  std::vector<std::size_t> chosen;
  std::vector<Type> types;
  Exprs inputs{has_run};
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (starts_at_zero(variables[i], builder.options())) continue;
    chosen.push_back(i);
    types.push_back(variables[i].type);
    inputs.push_back(stored[i]);
  }
  const auto keep = [](Builder&, const Exprs& values) { return values; };
  const auto start = [&](Builder& inner, Exprs values) {
    for (std::size_t i = 0; i < chosen.size(); ++i)
      values[i] = initial_value(inner, variables[chosen[i]]);
    return values;
  };
  const Exprs values =
      builder.emit_all(If{builder.subgraph(types, keep), builder.subgraph(types, start)}, inputs);
  for (std::size_t i = 0; i < chosen.size(); ++i) stored[chosen[i]] = values[i];
  return stored;
}

}  // namespace nnc::ops
