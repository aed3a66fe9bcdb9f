// A row of the operator tables, and what its function takes and gives.
#pragma once

#include <span>

#include "importers/openvino/layer.h"
#include "importers/typed_inputs.h"

namespace nnc::openvino {

using Inputs = importer::TypedInputs;
using Translation = importer::TypedTranslation;

// For an operator without attributes.
template <auto kFunction>
Translation plain(Layer&) {
  return kFunction;
}

struct Operator {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::string_view name;
  std::pair<std::size_t, std::size_t> inputs;  // the fewest and the most
  Translation (*read)(Layer&);                 // reads the attributes at once
  std::string_view notes{};                    // for the manual
  std::int64_t first_opset = 1;
};

using Operators = std::span<const Operator>;
Operators math_operators();
Operators movement_operators();
Operators layer_operators();
Operators recurrent_operators();
Operators control_operators();

// By their names in lower case, since files spell them in several ways.
inline const std::map<std::string, Operator>& all_operators() {
  static const auto all = [] {
    std::map<std::string, Operator> rows;
    for (const Operators family : {math_operators(), movement_operators(), layer_operators(),
                                   recurrent_operators(), control_operators()}) {
      for (const Operator& row : family) rows.emplace(lower_case(row.name), row);
    }
    return rows;
  }();
  return all;
}

// An attribute that makes positions or sizes int32 or int64.
inline DType index_type(Layer& layer, const std::string& name, DType fallback = DType::int64) {
  const DType dtype = layer.dtype(name, fallback);
  if (dtype != DType::int32 && dtype != DType::int64) invalid("{} must be i32 or i64", name);
  return dtype;
}

}  // namespace nnc::openvino
