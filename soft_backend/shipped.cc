#include "soft_backend/shipped.h"

#include <algorithm>

#include "runtime/error.h"
#include "soft_backend/template.h"

namespace nnc::soft_backend {
namespace {

constexpr std::string_view kInclude = "#include \"";
constexpr std::string_view kStandardInclude = "#include <";

void add_header(std::string_view path, std::map<std::string, std::string>& headers) {
  const auto [header, is_new] = headers.try_emplace(flat_name(path));
  if (!is_new) return;
  for (const std::string_view line : lines_of(shipped_text(path))) {
    if (!line.starts_with(kInclude)) {
      header->second += line;
      continue;
    }
    const std::string_view rest = line.substr(kInclude.size());
    const std::string_view included = rest.substr(0, rest.find('"'));
    header->second += fmt::format("#include \"{}\"\n", flat_name(included));
    add_header(included, headers);
  }
}

}  // namespace

std::string_view shipped_text(std::string_view path) {
  for (const ShippedFile& file : shipped_files()) {
    if (file.path == path) return file.text;
  }
  internal_error("generated code needs {}, which is not among the files that nnc carries", path);
}

std::string flat_name(std::string_view path) {
  // kernels/a/b.h is a_b.h, and soft_backend/support/c.h is support_c.h.
  std::string name(path.substr(path.find('/') + 1));
  std::ranges::replace(name, '/', '_');
  return name;
}

std::map<std::string, std::string> flatten_headers(const std::set<std::string>& paths) {
  std::map<std::string, std::string> headers;
  for (const std::string& path : paths) add_header(path, headers);
  return headers;
}

std::set<std::string> standard_headers(const std::set<std::string>& paths) {
  std::set<std::string> names;
  for (const auto& [path, text] : flatten_headers(paths)) {
    for (std::string_view line : lines_of(text)) {
      if (!line.starts_with(kStandardInclude)) continue;
      line.remove_prefix(kStandardInclude.size());
      names.emplace(line.substr(0, line.find('>')));
    }
  }
  return names;
}

}  // namespace nnc::soft_backend
