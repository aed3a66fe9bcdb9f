// What `info` and `bench` share. Each gathers its report as JSON, and prints that or its text.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/signature.h"

namespace nnc {

using Report = nlohmann::ordered_json;

inline Report text_or_null(const std::string& text) {
  return text.empty() ? Report() : Report(text);
}
inline std::string text_of(const Report& text) { return printable(text.get<std::string>()); }

inline Report streaming_report(const Streaming& streaming) {
  return {{"symbol", streaming.time.name},
          {"steps", streaming.steps},
          {"delay", streaming.delay},
          {"state_bytes", streaming.state_bytes}};
}

inline void print_json(const Report& report) {
  fmt::print("{}\n", report.dump(2, ' ', /*ensure_ascii=*/false, Report::error_handler_t::replace));
}

}  // namespace nnc
