// Fills in the files of templates/. In a template,
//
//   @key@                 is a text of the scope, or of one around it;
//   @each key ... @end    repeats its lines in each scope of a list;
//   @if key ... @end      keeps its lines if the text or list is not empty, and `@unless` if it is.
//
// What is filled in is never read as a template again.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::soft_backend {

struct Scope {
  std::map<std::string, std::string, std::less<>> texts{};
  std::map<std::string, std::vector<Scope>, std::less<>> lists{};
};

std::string to_string(const Scope& scope);  // all that it holds

std::string fill_template(std::string_view text, const Scope& scope);

// The lines of a text, each with its newline.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace nnc::soft_backend
