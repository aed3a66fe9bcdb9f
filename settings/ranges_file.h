// The file that `nnc calibrate` writes and --ranges reads. docs/quantization.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "core/transforms/ranges/ranges.h"

namespace nnc {

// One line for each tensor that the model names, in the model's order.
std::string format_ranges(const Ranges& ranges, const Model& model);

// Refuses the ranges of another model.
Ranges parse_ranges(std::string_view text, const Model& model);

// The same, from a file's name or else from its text.
Ranges read_ranges(const std::string& file_or_text, const Model& model);

}  // namespace nnc
