// The one way to load a model, and the only code that knows that there are several formats.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// The contents tell the format. Errors name the file. An operator that nnc refuses is no error yet:
// see Model::unsupported.
Model load_model(const std::string& path, const Limits& limits = {});
// A model in memory has no folder, so it cannot have external data.
Model load_model_bytes(std::string_view bytes, const Limits& limits = {});

// The bytes of a model's file with other values for these weights, which keep their types. Any
// external data is part of them.
std::string with_weights(const std::string& path, const std::map<std::string, Tensor>& weights);
std::string bytes_with_weights(std::string_view bytes,
                               const std::map<std::string, Tensor>& weights);

// What a test case calls its model, in each format: "model.onnx".
std::vector<std::string> case_model_names();

// The text of docs/operators.md.
std::string operator_manual();

}  // namespace nnc
