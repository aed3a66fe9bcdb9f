// Reads data in any format that nnc knows, by the file's extension.
//
// Tables and .npz files have parts with names, and `data.npz:x` or `data.csv:ax,ay` names some.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"
#include "driver/tensors/file_hints.h"

namespace nnc {

enum class FileFormat { npy, npz, pb, json, table, audio, raw };

std::optional<FileFormat> format_of(const std::string& path);
// Whether its numbers have a type of their own, so that a conversion is worth a note.
inline bool is_typed(FileFormat format) {
  return format != FileFormat::json && format != FileFormat::table;
}

struct ReadSettings {
  Limits limits{};
  FileHints hints{};
};

// The names of a file's arrays or columns. Other files, and parts, have none.
std::vector<std::string> parts_of(const std::string& path, const FileHints& hints);

// In the file's own type. Formats that say too little take the rest from `declaration`.
Data read_data(const std::string& path, const Declaration& declaration,
               const ReadSettings& settings);

// Reads a file or a literal, in the input's element type. A literal number fills the whole shape.
Data read_input(const std::string& file_or_literal, const Declaration& input,
                const ReadSettings& settings);

// For an input that is about to be given samples: what to do, if its shape is that of a spectrum.
std::optional<std::string> advice_on_spectrum(const Declaration& input);
void note_if_spectrum(const Declaration& input);

// For errors: "input 'x', from 'x.npy'"
std::string input_place(const std::string& file_or_literal, const Declaration& input);

}  // namespace nnc
