#include "soft_backend/wide_builds.h"

#include <cctype>

#include "runtime/error.h"
#include "soft_backend/shipped.h"

namespace nnc::soft_backend {
namespace {

// Each has these features and those of the rows above. support/dispatch.h asks for the same.
struct WideSet {
  const char* name;
  std::vector<std::string> features;
};

const WideSet kWideSets[] = {
    {"avx2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma", "f16c"}},
    {"avx512", {"avx512f", "avx512bw", "avx512dq", "avx512vl"}},
};

// "sse4.1" gives __SSE4_1__.
std::string macro_of_feature(std::string feature) {
  for (char& c : feature) c = c == '.' ? '_' : static_cast<char>(std::toupper(c));
  return "__" + feature + "__";
}

std::set<std::string> macros_defined_by(const std::set<std::string>& headers) {
  constexpr std::string_view kDefine = "#define ";
  std::set<std::string> names;
  for (const auto& [path, text] : flatten_headers(headers)) {
    for (std::string_view line : lines_of(text)) {
      if (!line.starts_with(kDefine)) continue;
      line.remove_prefix(kDefine.size());
      names.emplace(line.substr(0, line.find_first_of(" (\n")));
    }
  }
  return names;
}

}  // namespace

std::vector<GeneratedFile> write_wide_builds(const std::set<std::string>& headers, Scope wide) {
  for (const std::string& name : macros_defined_by(headers)) {
    wide.lists["macros"].push_back({{{"macro_name", name}}});
  }
  for (const std::string& header : headers) {
    wide.lists["step_headers"].push_back({{{"header", flat_name(header)}}});
  }
  wide.texts["narrower"] = "";  // the namespace of the steps that the next build derives from
  std::vector<GeneratedFile> files;
  for (const auto& [name, features] : kWideSets) {
    std::string& all = wide.texts["features"];
    for (const std::string& feature : features) {
      all += (all.empty() ? "" : ",") + feature;
      wide.lists["feature_macros"].push_back({{{"macro_name", macro_of_feature(feature)}}});
    }
    wide.texts["set"] = name;
    files.push_back({fmt::format("{}/{}_for_{}.h", wide.texts["folder"], wide.texts["name"], name),
                     fill_template(shipped_text("soft_backend/templates/model_wide.h.in"), wide)});
    wide.texts["narrower"] = fmt::format("{}_{}", wide.texts["name"], name);
  }
  return files;
}

}  // namespace nnc::soft_backend
