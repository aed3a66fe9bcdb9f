#include "importers/onnx/operator.h"

#include <unordered_map>

#include "importers/onnx/operators/families.h"

namespace nnc::importer {

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> rows;
#define NNC_ADD_FAMILY(family) \
  for (const Operator& row : family##_operators()) rows.push_back(&row);
  NNC_OPERATOR_FAMILIES(NNC_ADD_FAMILY)
#undef NNC_ADD_FAMILY
  return rows;
}

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> rows;
    for (const Operator* row : all_operators()) {
      if (!rows.emplace(row->name, row).second) internal_error("{} has two rows", row->name);
    }
    return rows;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

Expansion import_as(std::string_view name, NodeReader& node) {
  const Operator* row = find_operator(name);
  if (row == nullptr) internal_error("there is no operator {}", name);
  const std::int64_t own_opset = node.exchange_opset(kNewestOpset);
  Expansion expansion = row->import(node).expansion;
  node.exchange_opset(own_opset);
  return [expansion, most = row->inputs.most](Builder& builder, Exprs in) {
    if (most != kVariadic) in.resize(most);
    return expansion(builder, in);
  };
}

Translation translate_unary(const Activation& function) {
  return [=](const Exprs& in) { return unary(function, in[0]); };
}

std::optional<Extents> attribute_or_input(const std::optional<Extents>& attribute,
                                          const Expr& input) {
  if (!input) return attribute;
  if (attribute) invalid("a list is given both as an attribute and as an input");
  if (input.size() == 0) return Extents{};
  expect_integer(input, "a list of axes or sizes");
  return input.builder().decide_integers(input);
}

}  // namespace nnc::importer
