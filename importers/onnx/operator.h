// What a family of operators (operators/*.cc) is written against. An operator is a row and a
// function, which reads the attributes at once and leaves a recipe of core/ops, or a closure, for
// specialization to call:
//
//   Translation import_celu(NodeReader& node) { return call(celu, node.real("alpha", 1)); }
//   constexpr Operator kOperators[] = {{"Celu", 12, {1, 1}, 1, import_celu}};
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/builder/builder.h"
#include "importers/onnx/node_reader.h"

namespace nnc::importer {

using Expansion = Composite::Expansion;

// What a node becomes: exactly one member is set.
struct Translation {
  // A closure takes (const Exprs&) or (Builder&, const Exprs&), and gives an Expr or Exprs. It gets
  // as many inputs as the operator can have, falsy where omitted; a variadic operator gets the
  // node's own, and then its captures. Of its results, only those that the node names are used.
  template <class Closure>
  requires std::is_invocable_v<const Closure&, Builder&, const Exprs&> Translation(Closure closure)
      : expansion(
            [closure](Builder& builder, const Exprs& in) { return Exprs{closure(builder, in)}; }) {}
  template <class Closure>
  requires std::is_invocable_v<const Closure&, const Exprs&> Translation(Closure closure)
      : expansion([closure](Builder&, const Exprs& in) { return Exprs{closure(in)}; }) {}
  // An op of the IR that takes the node's inputs and captures as they are.
  explicit Translation(Op direct) : op(std::move(direct)) {}
  explicit Translation(Tensor value) : constant(std::move(value)) {}

  Expansion expansion{};
  std::optional<Op> op{};
  std::optional<Tensor> constant{};
};

// Calls `recipe` with the node's inputs, and then these attributes.
template <class Result, class... Parameters, class... Attributes>
Translation call(Result (*recipe)(Parameters...), const Attributes&... attributes) {
  return [=]<std::size_t... kInput>(std::index_sequence<kInput...>) {
    return [=](const Exprs& in) { return recipe(in.at(kInput)..., attributes...); };
  }
  (std::make_index_sequence<sizeof...(Parameters) - sizeof...(Attributes)>());
}

// The function of an operator that has no attributes.
template <auto kRecipe, auto... kArguments>
Translation import_call(NodeReader&) {
  return call(kRecipe, kArguments...);
}

inline constexpr std::int64_t kNewestOpset = 29;
inline constexpr int kVariadic = -1;

struct Operator {
  struct Inputs {
    int required;  // the first ones, which may not be omitted
    int most;      // or kVariadic
  };

  std::string_view name;  // outside the default domain: "ai.onnx.ml.Scaler"
  int since;              // the first opset of its domain that has it
  Inputs inputs;
  int outputs;  // the most, or kVariadic
  Translation (*import)(NodeReader& node);
  std::string_view limits{};  // for docs/operators.md: "constant `k` only"
};

using OperatorTable = std::span<const Operator>;

// The rows of all families, by name.
const std::map<std::string_view, const Operator*>& operators();

}  // namespace nnc::importer
