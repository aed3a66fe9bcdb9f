// What a user says about data files that could be read in more than one way.
#pragma once

#include <optional>
#include <string>

namespace nnc {

struct FileHints {
  std::optional<int> channel{};       // of a recording
  std::optional<int> header_lines{};  // of a table
  std::string decimal{};              // its mark: "." or ","
};

}  // namespace nnc
