// Spells text and types in JavaScript.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/program.h"

namespace nnc::soft_backend {

// A literal in ASCII. Bytes that are no UTF-8 become U+FFFD.
std::string js_string(std::string_view text);
// Distinct literals for the keys of one object. A name that repeats gets a number.
std::vector<std::string> js_keys(const std::vector<std::string>& names);

std::string js_array_type(DType dtype);  // "Float32Array"
// Such as [1, "T", null], where only the caller's `symbols` have names.
std::string js_shape(const Shape& shape, const std::vector<Symbol>& symbols);

}  // namespace nnc::soft_backend
