#include "importers/onnx/operator.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {

const std::map<std::string_view, const Operator*>& operators() {
  static const auto by_name = [] {
    std::map<std::string_view, const Operator*> rows;
#define NNC_TABLE(family) family##_operators(),
    for (const OperatorTable table : {NNC_OPERATOR_FAMILIES(NNC_TABLE)}) {
      for (const Operator& row : table) {
        if (!rows.emplace(row.name, &row).second) internal_error("{} has two rows", row.name);
      }
    }
#undef NNC_TABLE
    return rows;
  }();
  return by_name;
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
