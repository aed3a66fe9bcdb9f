#include "driver/commands/drawings.h"

#include <algorithm>
#include <cmath>

#include "io/files.h"
#include "io/process.h"
#include "runtime/error.h"

namespace nnc {
namespace {

constexpr int kFullBar = 300;  // points

std::string render(const std::string& dot, const std::string& format) {
  const ProcessResult result = about(fmt::format("a .{} file needs Graphviz", format), [&] {
    return run_process({"dot", "-T" + format}, dot);
  });
  if (result.status != 0) {
    invalid("Graphviz failed with status {}: {}", result.status, printable(result.errors));
  }
  return result.output;
}

// For a label in Graphviz's HTML, where a backslash starts an escape too.
std::string as_markup(std::string_view text) {
  std::string markup;
  for (const char c : printable(text)) {
    if (c == '\\') markup += c;
    const bool is_special = std::string_view("&<>\"[]").find(c) != std::string_view::npos;
    markup += is_special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return markup;
}

std::string heading_row(const std::string& text, int points) {
  return fmt::format(R"(<tr><td colspan="3" align="left" valign="bottom" height="30">)"
                     R"(<font point-size="{}"><b>{}</b></font></td></tr>)"
                     "\n",
                     points, as_markup(text));
}

std::string bar_row(const Bar& bar, double full_value) {
  const double share = bar.value > 0 ? std::min(bar.value / full_value, 1.0) : 0;
  const int length = std::max(1, static_cast<int>(share * kFullBar));
  return fmt::format(R"(<tr><td align="right">{}</td><td>)"
                     R"(<table border="0" cellspacing="0" cellpadding="0"><tr>)"
                     R"(<td width="{}" bgcolor="{}"></td><td width="{}"></td></tr></table>)"
                     R"(</td><td align="right">{}</td></tr>)"
                     "\n",
                     as_markup(bar.label), length, bar.is_reference ? "#b0b0b0" : "#3572b0",
                     kFullBar + 1 - length, as_markup(bar.text));
}

double full_value_of(const BarGroup& group) {
  double full = group.full_value;
  for (const Bar& bar : group.bars) {
    if (std::isfinite(bar.value)) full = std::max(full, bar.value);
  }
  return full;
}

}  // namespace

bool is_picture(const std::string& path) {
  const std::string format = extension(path);
  return format == "svg" || format == "png" || format == "pdf";
}

void write_drawing(const std::string& dot, const std::string& path) {
  if (path.empty()) return fmt::print("{}", dot);
  write_file(path, is_picture(path) ? render(dot, extension(path)) : dot);
}

std::string bar_chart(const std::string& title, const std::vector<BarGroup>& groups) {
  constexpr int kTitlePoints = 14, kHeadingPoints = 11;
  std::string rows = heading_row(title, kTitlePoints);
  for (const BarGroup& group : groups) {
    if (group.bars.empty()) continue;
    rows += heading_row(group.heading, kHeadingPoints);
    const double full_value = full_value_of(group);
    for (const Bar& bar : group.bars) rows += bar_row(bar, full_value);
  }
  return fmt::format(
      "digraph chart {{\npad=0.2;\nchart [shape=plain, fontname=Helvetica, fontsize=10, label=<\n"
      "<table border=\"0\" cellspacing=\"0\" cellpadding=\"3\">\n{}</table>>];\n}}\n",
      rows);
}

}  // namespace nnc
