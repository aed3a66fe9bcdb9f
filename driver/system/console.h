// Messages for the user, which go to standard error, and the words that they are made of.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/error.h"

namespace nnc {

void note(std::string_view message);

// What to tell the user about an exception of any kind.
std::string describe(const std::exception& exception);

// The first few of them, and how many more there are.
std::string abridged(std::vector<std::string> parts);
std::vector<std::string> quote_each(std::vector<std::string> names);
std::string format_bytes(std::int64_t bytes);  // "1.2 MiB"

// Prints rows on standard output, with their columns lined up.
using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& rows, std::string_view indent = {});

// A bar on standard error. It shows only on a terminal, and leaves nothing behind.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { erase(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(double fraction);
  // Call it before printing a line on standard output, which may be the same terminal.
  void make_room();
  void erase();

 private:
  static constexpr int kHidden = -1;

  bool on_terminal_;
  bool shares_terminal_;
  int percent_ = kHidden;
};

}  // namespace nnc
