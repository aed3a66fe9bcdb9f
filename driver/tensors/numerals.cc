#include "driver/tensors/numerals.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string>
#include <utility>

namespace nnc {
namespace {

// The typographic minus, and the spaces that do not break.
constexpr std::pair<std::string_view, char> kLookAlikes[] = {
    {"\u2212", '-'}, {"\u00a0", ' '}, {"\u202f", ' '}};

std::string in_ascii(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto* found = std::ranges::find_if(
        kLookAlikes, [&](const auto& pair) { return text.starts_with(pair.first); });
    const bool is_plain = found == std::end(kLookAlikes);
    result += is_plain ? static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])))
                       : found->second;
    text.remove_prefix(is_plain ? 1 : found->first.size());
  }
  result.erase(result.find_last_not_of(' ') + 1);
  result.erase(0, result.find_first_not_of(' '));
  return result;
}

// Only marks that stand between groups of three digits go.
void remove_thousands_marks(std::string& text, std::string_view marks) {
  const auto digits_from = [&](std::size_t start) {
    return std::min(text.find_first_not_of("0123456789", start), text.size()) - start;
  };
  const std::size_t first = text.starts_with('-') ? 1 : 0;
  std::size_t place = first + digits_from(first);
  if (place == first || place - first > 3 || text[first] == '0') return;
  const char mark = text[place];
  if (marks.find(mark) == std::string_view::npos) return;
  for (; text[place] == mark && digits_from(place + 1) == 3; place += 3) text.erase(place, 1);
}

template <class Number>
std::errc parse_whole(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

}  // namespace

std::optional<Numeral> parse_numeral(std::string_view cell, char decimal) {
  std::string text = in_ascii(cell);
  if (text == "true" || text == "false") text = text == "true" ? "1" : "0";
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  remove_thousands_marks(text, decimal == '.' ? ", '" : ". '");
  if (decimal == ',') {
    if (text.find('.') != std::string::npos) return std::nullopt;
    std::ranges::replace(text, ',', '.');
  }

  Numeral numeral;
  if (parse_whole(text, numeral.real) != std::errc()) return std::nullopt;
  if (std::int64_t integer = 0; parse_whole(text, integer) == std::errc())
    numeral.integer = integer;
  return numeral;
}

}  // namespace nnc
