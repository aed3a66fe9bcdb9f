#include "importers/text_attributes.h"

#include <algorithm>
#include <cctype>

namespace nnc::importer {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(trimmed(text));
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

Words split_list(std::string_view text) {
  if (trimmed(text).empty()) return {};
  Words words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      words.emplace_back();
    } else {
      words.back() += text.substr(i).starts_with("\\,") ? text[++i] : text[i];
    }
  }
  return words;
}

void TextAttributes::add(const std::string& name, const std::string& value) {
  if (!attributes_.emplace(name, value).second)
    invalid("it has the attribute {} twice", quote(name));
}

std::optional<std::string> TextAttributes::find(const std::string& name) {
  read_.insert(name);
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return std::nullopt;
  return found->second;
}

std::string TextAttributes::text(const std::string& name) {
  const std::optional<std::string> value = find(name);
  if (!value) invalid("it lacks the attribute '{}'", name);
  return *value;
}

std::int64_t TextAttributes::integer(const std::string& name,
                                     std::optional<std::int64_t> fallback) {
  return fallback && !find(name) ? *fallback : parse_number<std::int64_t>(text(name), name);
}

double TextAttributes::real(const std::string& name, std::optional<double> fallback) {
  return fallback && !find(name) ? *fallback : parse_number<double>(text(name), name);
}

bool TextAttributes::flag(const std::string& name, std::optional<bool> fallback) {
  if (fallback && !find(name)) return *fallback;
  const std::string word = lower_case(text(name));
  if (word != "true" && word != "1" && word != "false" && word != "0")
    invalid("{} must be true or false, but is {}", name, quote(word));
  return word == "true" || word == "1";
}

Extents TextAttributes::integers(const std::string& name) {
  Extents values;
  for (const std::string& word : split_list(find(name).value_or("")))
    values.push_back(parse_number<std::int64_t>(word, name));
  return values;
}

std::int64_t TextAttributes::bits(const std::string& name) {
  constexpr std::size_t kMostBits = 62;
  const Extents flags = integers(name);
  std::int64_t mask = 0;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (i == kMostBits || (flags[i] != 0 && flags[i] != 1))
      invalid("{} must hold a 0 or a 1 for each axis", name);
    mask |= flags[i] << i;
  }
  return mask;
}

void TextAttributes::expect_all_read() const {
  for (const auto& [name, value] : attributes_) {
    if (!read_.contains(name)) unsupported("the attribute {} is not supported", quote(name));
  }
}

}  // namespace nnc::importer
