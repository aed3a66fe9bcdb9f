// What commands share in reporting. `info` and `bench` each gather JSON, and print that or text.
#pragma once

#include <nlohmann/json.hpp>

#include "core/options.h"
#include "runtime/error.h"
#include "runtime/signature.h"

namespace nnc {

inline constexpr char kStreamsTakeTurns[] =
    "--streams: these streams take turns, since they have few weights to share for the size of "
    "their tensors, or have strings, random numbers, state that grows or a size that data decides";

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

inline std::string stft_summary(const Options::Stft& stft) {
  return fmt::format("{} takes and {} gives {} samples a call, with a delay of {}",
                     quote(stft.input), quote(stft.output), stft.hop, stft.delay());
}

}  // namespace nnc
