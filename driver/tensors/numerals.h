// Numbers as a table spells them: 1234.5, 1,234.5, 1.234,5 or 1 234,5.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace nnc {

struct Numeral {
  double real = 0;
  std::optional<std::int64_t> integer{};  // exact, if it is written as one
};

// `decimal` is '.' or ','. The other may group thousands, and so may a space or an apostrophe.
std::optional<Numeral> parse_numeral(std::string_view text, char decimal);

inline bool is_numeral(std::string_view text) {
  return parse_numeral(text, '.') || parse_numeral(text, ',');
}

}  // namespace nnc
