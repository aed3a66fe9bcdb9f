// The text that nnc carries in order to write it out: kernels/, support/ and templates/.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace nnc::soft_backend {

struct ShippedFile {
  std::string_view path;  // in the repository
  std::string_view text;
};

// Defined in the source that embed.sh writes.
std::span<const ShippedFile> shipped_files();

std::string_view shipped_text(std::string_view path);

// The name of a header once it is written out. All of them lie in one folder.
std::string flat_name(std::string_view path);

// These headers and all that they include, by flat name, with their includes changed to match.
std::map<std::string, std::string> flatten_headers(const std::set<std::string>& paths);

// The standard headers that they include, such as "cmath".
std::set<std::string> standard_headers(const std::set<std::string>& paths);

}  // namespace nnc::soft_backend
