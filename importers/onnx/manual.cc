// Writes ONNX's part of docs/operators.md from the operator tables and ONNX's schemas.
#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>

#include "importers/onnx/functions.h"
#include "importers/onnx/importer.h"
#include "importers/onnx/operator.h"

namespace nnc::importer {
namespace {

constexpr std::string_view kIntroduction = R"(## ONNX

nnc knows opsets up to {}, and runs each operator in every version from the opset shown. It reads a
newer opset as that one, with a note. A model's own functions run too. "Function" marks an operator
that runs as the function body that ONNX defines for it.

| Operator | From opset | Notes |
|---|---|---|
)";

struct ManualRow {
  int since = 0;
  bool is_supported = false;
  std::string_view notes{};
};

}  // namespace

std::string onnx_manual() {
  std::map<std::string, ManualRow> rows;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    const std::string name = qualified_name(schema.domain(), schema.Name());
    ManualRow& row = rows.try_emplace(name, ManualRow{schema.SinceVersion()}).first->second;
    row.since = std::min(row.since, schema.SinceVersion());
    if (schema.HasFunction() || schema.HasContextDependentFunction())
      row = {row.since, true, "function"};
  }
  for (const auto& [name, row] : operators())
    rows[std::string(name)] = {row->since, true, row->limits};

  std::string text = fmt::format(kIntroduction, kNewestOpset);
  std::map<std::string_view, std::string> refused;
  for (const auto& [name, row] : rows) {
    if (row.is_supported) {
      text += fmt::format("| {} | {} | {} |\n", name, row.since, row.notes);
    } else {
      std::string& names = refused[refusal_reason(name)];
      names += (names.empty() ? "" : ", ") + name;
    }
  }
  text += "\n### Refused\n\n| Message | Operators |\n|---|---|\n";
  for (const auto& [reason, names] : refused) text += fmt::format("| {} | {} |\n", reason, names);
  return text;
}

}  // namespace nnc::importer
