#include "driver/commands/loss_report.h"

#include <cmath>

#include "driver/commands/drawings.h"
#include "driver/system/console.h"

namespace nnc {
namespace {

struct CostMeasure {
  const char* key;
  const char* name;
  std::string (*format)(double);
};

std::string as_bytes(double bytes) { return format_bytes(static_cast<std::int64_t>(bytes)); }

constexpr CostMeasure kCostMeasures[] = {
    {"parameter_bytes", "Parameters", as_bytes},
    {"scratch_bytes", "Scratch", as_bytes},
    {"median_us", "Time of a frame", [](double us) { return fmt::format("{:.2f} us", us); }},
    {"instructions", "Instructions", [](double count) { return fmt::format("{:.0f}", count); }},
};

std::string decibels_of(const Report& entry) {
  const double decibels = entry["snr_db"];
  return decibels == INFINITY ? "exact" : fmt::format("{:.1f} dB", decibels);
}

std::string label_of(const Report& entry) {
  return entry["name"].get<std::string>() + (entry.value("state", false) ? " (state)" : "");
}

std::string frames_of(const Report& count) {
  return fmt::format("{} frame{}", count.get<std::int64_t>(), count == 1 ? "" : "s");
}

std::string layers_heading(const Report& report) {
  const bool saw_all = report["layer_frames"] == report["frames"];
  return "Layers that lose most: the worst output with only that one narrow" +
         (saw_all ? "" : ", over " + frames_of(report["layer_frames"]));
}

BarGroup decibel_bars(std::string heading, const Report& entries) {
  constexpr double kFullDecibels = 80;
  BarGroup group{.heading = std::move(heading), .full_value = kFullDecibels};
  for (const Report& entry : entries) {
    group.bars.push_back({label_of(entry), entry["snr_db"], decibels_of(entry)});
  }
  return group;
}

}  // namespace

void print_loss_tables(const Report& report) {
  fmt::print("Against float32, over {}\n", frames_of(report["frames"]));
  Table outputs = {{"output", "signal to noise", "largest error"}};
  for (const Report& output : report["outputs"]) {
    outputs.push_back({printable(label_of(output)), decibels_of(output),
                       fmt::format("{:.3g}", output["max_error"].get<double>())});
  }
  print_table(outputs, "  ");

  Table layers;
  for (const Report& layer : report["layers"]) {
    layers.push_back({fmt::format("{:>8}", decibels_of(layer)), text_of(layer["name"])});
  }
  if (!layers.empty()) {
    fmt::print("\n{}\n", layers_heading(report));
    print_table(layers, "  ");
    fmt::print("  --keep-float NODE leaves one in float32.\n");
  }

  Table costs = {{"", "float32", "narrow", "ratio"}};
  for (const auto& [key, name, format] : kCostMeasures) {
    if (!report["narrow"].contains(key)) continue;
    const double wide = report["float32"][key], narrow = report["narrow"][key];
    costs.push_back({name, format(wide), format(narrow),
                     wide > 0 ? fmt::format("{:.2f}", narrow / wide) : "-"});
  }
  fmt::print("\n");
  print_table(costs);
}

std::string loss_chart(const std::string& model, const Report& report) {
  std::vector<BarGroup> groups = {
      decibel_bars("Signal to noise: longer is better", report["outputs"]),
      decibel_bars(layers_heading(report), report["layers"])};
  for (const auto& [key, name, format] : kCostMeasures) {
    if (!report["narrow"].contains(key)) continue;
    const double wide = report["float32"][key], narrow = report["narrow"][key];
    groups.push_back(
        {name, {{"float32", wide, format(wide), true}, {"narrow", narrow, format(narrow)}}});
  }
  const std::string frames = frames_of(report["frames"]);
  return bar_chart(fmt::format("{} against float32, over {}", model, frames), groups);
}

}  // namespace nnc
