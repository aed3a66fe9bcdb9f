// ONNX models and `.pb` data. Protobuf and the differences between opsets end here.
#pragma once

#include <string>
#include <string_view>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Errors name the file. An operator that nnc refuses is no error yet: see Model::unsupported.
Model import_onnx(const std::string& path, const Limits& limits = {});
// A model in memory has no folder, so it cannot have external data.
Model import_onnx_bytes(std::string_view bytes, const Limits& limits = {});

struct NamedData {
  std::string name;  // often empty
  Data data;
};

// A `.pb` file does not say whether it holds a tensor, a sequence or an optional, so these follow
// the `structure` and `optional` of the declaration. Writing also takes its name.
NamedData parse_onnx_data(std::string_view bytes, const Declaration& declaration = {},
                          const Limits& limits = {});
NamedData read_onnx_data(const std::string& path, const Declaration& declaration = {},
                         const Limits& limits = {});
std::string serialize_onnx_data(const Data& data, const Declaration& declaration = {});

// The text of docs/operators.md.
std::string onnx_operator_manual();

}  // namespace nnc
