// Makes users' text safe in C and C++ source, as an identifier or inside a comment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nnc::soft_backend {

// Distinct identifiers for the members of one struct. A name that is usable as it is stays.
std::vector<std::string> member_names(const std::vector<std::string>& names);

// An identifier that can also name a namespace, a header and a CMake target.
std::string global_name(std::string_view text);

// ASCII that cannot end a `//` comment, or continue it onto the next line.
std::string comment_text(std::string_view text);

}  // namespace nnc::soft_backend
