// Reads data in any format that nnc knows, by the file's extension.
#pragma once

#include <optional>
#include <string>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

enum class FileFormat { npy, pb, json, wav, raw };

std::optional<FileFormat> format_of(const std::string& path);

struct ReadSettings {
  Limits limits{};
  std::optional<int> channel{};
};

// In the file's own type. Formats that say too little take the rest from `declaration`.
Data read_data(const std::string& path, const Declaration& declaration,
               const ReadSettings& settings);

// Reads a file or a literal, in the input's element type. A literal number fills the whole shape.
Data read_input(const std::string& file_or_literal, const Declaration& input,
                const ReadSettings& settings);

// For errors: "input 'x', from 'x.npy'"
std::string input_place(const std::string& file_or_literal, const Declaration& input);

}  // namespace nnc
