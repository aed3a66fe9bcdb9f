#include "soft_backend/template.h"

#include <span>

#include "runtime/error.h"

namespace nnc::soft_backend {
namespace {

using Lines = std::span<const std::string_view>;

bool opens_section(std::string_view line) {
  return line.starts_with("@each ") || line.starts_with("@if ") || line.starts_with("@unless ");
}

// The lines between the first one, which opens a section, and its `@end`.
Lines section_body(Lines lines) {
  int depth = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (opens_section(lines[i])) ++depth;
    if (lines[i] == "@end\n" && --depth == 0) return lines.subspan(1, i - 1);
  }
  internal_error("a template's section has no end: {}", lines[0]);
}

class Filler {
 public:
  void fill(Lines lines, const Scope& scope) {
    scopes_.push_back(&scope);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (opens_section(lines[i])) {
        const Lines body = section_body(lines.subspan(i));
        fill_section(lines[i], body);
        i += body.size() + 1;
      } else {
        fill_line(lines[i]);
      }
    }
    scopes_.pop_back();
  }

  std::string take() { return std::move(result_); }

 private:
  void fill_section(std::string_view opening, Lines body) {
    std::string_view key = opening.substr(opening.find(' ') + 1);
    key.remove_suffix(1);
    const auto& lists = scopes_.front()->lists;
    const auto list = lists.find(key);
    if (opening.starts_with("@each")) {
      if (list == lists.end()) internal_error("a template repeats the unknown list {}", key);
      for (const Scope& element : list->second) fill(body, element);
      return;
    }
    const bool is_empty = list != lists.end() ? list->second.empty() : text(key).empty();
    if (is_empty == opening.starts_with("@unless")) fill(body, *scopes_.back());
  }

  void fill_line(std::string_view line) {
    for (std::size_t open; (open = line.find('@')) != std::string_view::npos;) {
      const std::size_t close = line.find('@', open + 1);
      result_ += line.substr(0, open);
      result_ += text(line.substr(open + 1, close - open - 1));
      line.remove_prefix(close + 1);
    }
    result_ += line;
  }

  const std::string& text(std::string_view key) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      const auto found = (*scope)->texts.find(key);
      if (found != (*scope)->texts.end()) return found->second;
    }
    internal_error("a template uses the unknown key {}", key);
  }

  std::vector<const Scope*> scopes_;
  std::string result_;
};

}  // namespace

std::string to_string(const Scope& scope) {
  std::string text;
  for (const auto& [key, value] : scope.texts) text += fmt::format("{}={};", key, value);
  for (const auto& [key, list] : scope.lists) {
    for (const Scope& element : list) text += fmt::format("{}[{}]", key, to_string(element));
  }
  return text;
}

std::string fill_template(std::string_view text, const Scope& scope) {
  Filler filler;
  filler.fill(lines_of(text), scope);
  return filler.take();
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t newline = text.find('\n');
    lines.push_back(text.substr(0, newline == std::string_view::npos ? newline : newline + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

}  // namespace nnc::soft_backend
