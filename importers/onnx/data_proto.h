// The `.pb` files of ONNX's test data: a tensor, a sequence of tensors, an optional of either, or
// the sequence of maps that a ZipMap gives.
#pragma once

#include <string>
#include <string_view>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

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

}  // namespace nnc
