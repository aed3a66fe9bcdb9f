#include "runtime/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace nnc {

struct Error::Trail {
  static constexpr std::size_t kOuterPlaces = 3;
  static constexpr std::size_t kInnerPlaces = 3;

  std::string inner;                 // the reason, after its innermost places
  std::vector<std::string> outer{};  // the outermost first
  std::size_t places = 0;
};

Error Error::within(std::string_view place) const {
  Trail trail = trail_ ? *trail_ : Trail{what()};
  if (++trail.places <= Trail::kInnerPlaces) {
    trail.inner = fmt::format("{}: {}", place, trail.inner);
  } else {
    trail.outer.emplace(trail.outer.begin(), place);
    trail.outer.resize(std::min(trail.outer.size(), Trail::kOuterPlaces));
  }
  std::string message;
  for (const std::string& outer : trail.outer) message += outer + ": ";
  if (const std::size_t named = Trail::kInnerPlaces + Trail::kOuterPlaces; trail.places > named) {
    message += fmt::format("({} more): ", trail.places - named);
  }
  Error error(kind_, message + trail.inner);
  error.trail_ = std::make_shared<const Trail>(std::move(trail));
  return error;
}

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  const std::string message = fmt::vformat(format, args);
  throw Error(kind, kind == Error::Kind::internal ? "a bug in nnc: " + message : message);
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(text);
  }
  // fmt's debug form escapes what is unprintable, but adds quotes and escapes those as well.
  const std::string escaped = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) ++i;
    result += escaped[i];
  }
  return result;
}

std::string quote(std::string_view text) { return "'" + printable(text) + "'"; }

}  // namespace nnc
