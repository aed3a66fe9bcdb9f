// Numbers, lists and named attributes that a file spells as text.
#pragma once

#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace nnc::importer {

using Words = std::vector<std::string>;

std::string lower_case(std::string_view text);
Words split_list(std::string_view text);  // at commas, but for those after a backslash
std::string_view trimmed(std::string_view text);

template <class Number>
Number parse_number(std::string_view text, std::string_view what) {
  text = trimmed(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    invalid("{} must be {}, but is {}", what,
            std::is_integral_v<Number> ? "a 64-bit integer" : "a number", quote(text));
  }
  return number;
}

// Remembers which attributes were asked for, so that any other can be refused.
class TextAttributes {
 public:
  void add(const std::string& name, const std::string& value);
  const std::map<std::string, std::string>& attributes() const { return attributes_; }

  // Each is required unless it has a fallback. Words are compared in lower case.
  std::optional<std::string> find(const std::string& name);
  std::string text(const std::string& name);
  std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {});
  double real(const std::string& name, std::optional<double> fallback = {});
  bool flag(const std::string& name, std::optional<bool> fallback = {});
  Extents integers(const std::string& name);   // none if it is absent
  std::int64_t bits(const std::string& name);  // of a list of 0s and 1s, lowest first

  // The first is the default.
  template <class T>
  T choice(const std::string& name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string word = lower_case(find(name).value_or(std::string(choices.begin()->first)));
    for (const auto& [spelling, value] : choices) {
      if (spelling == word) return value;
    }
    unsupported("{} {} is not supported", name, quote(word));
  }

  void expect_all_read() const;

 private:
  std::map<std::string, std::string> attributes_;
  std::set<std::string> read_;
};

}  // namespace nnc::importer
