#include "soft_backend/javascript.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace nnc::soft_backend {

std::string js_string(std::string_view text) {
  using nlohmann::json;
  return json(text).dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

std::vector<std::string> js_keys(const std::vector<std::string>& names) {
  std::vector<std::string> keys(names.size());
  std::ranges::transform(names, keys.begin(), js_string);
  std::set<std::string> taken(keys.begin(), keys.end()), seen;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (seen.insert(keys[i]).second) continue;
    for (int copy = 2; !taken.insert(keys[i]).second; ++copy) {
      keys[i] = js_string(fmt::format("{}_{}", names[i], copy));
    }
  }
  return keys;
}

std::string js_array_type(DType dtype) {
  const std::int64_t bits = 8 * element_size(dtype);
  if (is_float(dtype) && is_native(dtype)) return fmt::format("Float{}Array", bits);
  const bool is_signed = category(dtype) == Category::signed_integer || dtype == DType::string;
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", is_signed ? "Int" : "Uint", bits);
}

std::string js_shape(const Shape& shape, const std::vector<Symbol>& symbols) {
  const auto spell = [&](const Dim& dim) -> std::string {
    if (dim.is_constant()) return std::to_string(dim.value());
    const Symbol* symbol = dim.symbol();
    const bool is_callers = symbol && std::ranges::count(symbols, symbol->name, &Symbol::name) > 0;
    return is_callers ? js_string(symbol->name) : "null";
  };
  return fmt::format("[{}]", join(shape, ", ", spell));
}

}  // namespace nnc::soft_backend
