// Text with separated values, as spreadsheets and loggers write it, cut into rows of cells.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace nnc {

struct CsvRow {
  std::int64_t line = 0;  // from 1
  std::vector<std::string>
      cells{};  // trimmed, and without the empty ones at the end, unless the row is ""
};

class CsvText {
 public:
  // Takes the first of `separators` that most rows hold, unless a line such as `sep=;` names one.
  CsvText(std::string bytes, std::string_view separators);

  char separator() const { return separator_; }
  // Passes over comments. A blank line has no cells. It stops once `visit` gives false.
  void for_each_row(const std::function<bool(const CsvRow&)>& visit) const;
  // Enough of the rows that are not empty to tell how the table is laid out.
  std::vector<CsvRow> first_rows() const;

 private:
  std::string text_;
  char separator_ = ',';
};

}  // namespace nnc
