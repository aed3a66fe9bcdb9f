#include "runtime/error.h"

#include <fmt/format.h>

namespace nnc {

Error Error::within(std::string_view place) const {
  return {kind_, fmt::format("{}: {}", place, what())};
}

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  const std::string message = fmt::vformat(format, args);
  throw Error(kind, kind == Error::Kind::internal ? "a bug in nnc: " + message : message);
}

std::string printable(std::string_view text) {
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
