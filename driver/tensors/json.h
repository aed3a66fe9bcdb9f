// Tensors as nested JSON lists, with NaN and Infinity as Python writes them, and the index of a
// folder of saved tensors.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"

namespace nnc {

// Gives int64 (or uint64) if every value is an integer or a boolean, and else float64.
Tensor parse_json_tensor(std::string_view text);
// Also reads strings, or maps as a list of objects, where they are declared.
Tensor parse_json_tensor(std::string_view text, const Declaration& declaration);
std::string to_json(const Tensor& tensor);
std::string to_json(const Tensor& tensor, const Declaration& declaration);

// The shortest text that reads back as the same element. A string is in double quotes, and safe on
// a terminal.
std::vector<std::string> element_texts(const Tensor& tensor);

// In JSON, a name with its file, a list of files for a sequence, or null for an empty optional.
struct IndexEntry {
  std::string name;
  Structure structure = Structure::tensor;
  std::vector<std::string> files{};
};

std::vector<IndexEntry> parse_index(std::string_view text);
std::string to_json(const std::vector<IndexEntry>& index);

}  // namespace nnc
