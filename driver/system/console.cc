#include "driver/system/console.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

namespace nnc {

void note(std::string_view message) { fmt::print(stderr, "nnc: note: {}\n", message); }

std::string describe(const std::exception& exception) {
  const bool wants_memory = dynamic_cast<const std::bad_alloc*>(&exception) != nullptr ||
                            dynamic_cast<const std::length_error*>(&exception) != nullptr;
  return wants_memory ? "out of memory" : exception.what();
}

std::string abridged(std::vector<std::string> parts) {
  constexpr std::size_t kShown = 12;
  if (parts.size() <= kShown) return parts.empty() ? "none" : join(parts);
  const std::size_t more = parts.size() - kShown;
  parts.resize(kShown);
  return fmt::format("{} and {} more", join(parts), more);
}

std::vector<std::string> quote_each(std::vector<std::string> names) {
  for (std::string& name : names) name = quote(name);
  return names;
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

void print_table(const Table& rows, std::string_view indent) {
  // One long name should not push a whole column off the screen.
  constexpr std::size_t kWidestColumn = 48;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
    }
  }
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

ProgressBar::ProgressBar()
    : on_terminal_(isatty(STDERR_FILENO) != 0), shares_terminal_(isatty(STDOUT_FILENO) != 0) {}

void ProgressBar::show(double fraction) {
  constexpr int kWidth = 40;
  const int percent = static_cast<int>(std::clamp(fraction, 0.0, 1.0) * 100);
  if (!on_terminal_ || percent == percent_) return;
  percent_ = percent;
  fmt::print(stderr, "\r[{:<{}}] {:3}%", std::string(percent * kWidth / 100, '#'), kWidth, percent);
}

void ProgressBar::make_room() {
  if (shares_terminal_) erase();
}

void ProgressBar::erase() {
  if (percent_ != kHidden) std::fputs("\r\x1b[K", stderr);
  percent_ = kHidden;
}

}  // namespace nnc
