// Writes ONNX's part of docs/operators.md from the operator tables and ONNX's schemas.
#include <map>

#include "importers/onnx/functions.h"
#include "importers/onnx/importer.h"
#include "importers/onnx/operator.h"

namespace nnc::importer {
namespace {

constexpr std::string_view kIntroduction = R"(## ONNX

nnc reads opsets up to {}, and runs each operator in every version from the opset shown. A model's
own functions run too. "Function" marks an operator that runs as the function body that ONNX
defines for it.

| Operator | From opset | Notes |
|---|---|---|
)";

std::string table_row(std::string_view name, int since, std::string_view notes) {
  return fmt::format("| {} | {} | {} |\n", name, since, notes);
}

}  // namespace

std::string onnx_manual() {
  std::map<std::string, std::string> supported;
  for (const Operator* row : all_operators()) {
    supported[std::string(row->name)] = table_row(row->name, row->since, row->limits);
  }
  std::map<std::string_view, std::string> refused;
  for (const auto& [name, entry] : standard_operators()) {
    if (supported.contains(name)) continue;
    if (entry.has_function) {
      supported[name] = table_row(name, entry.since, "function");
    } else {
      std::string& names = refused[refusal_reason(name)];
      names += (names.empty() ? "" : ", ") + name;
    }
  }

  std::string text = fmt::format(kIntroduction, kNewestOpset);
  for (const auto& [name, row] : supported) text += row;
  text += "\n### Refused\n\n| Message | Operators |\n|---|---|\n";
  for (const auto& [reason, names] : refused) text += fmt::format("| {} | {} |\n", reason, names);
  return text;
}

}  // namespace nnc::importer
