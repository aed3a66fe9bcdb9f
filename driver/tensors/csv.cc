#include "driver/tensors/csv.h"

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <memory>
#include <span>

#include "runtime/error.h"

namespace nnc {
namespace {

constexpr std::string_view kSeparatorLine = "sep=";

// Excel's "Unicode text" and PowerShell's redirections are UTF-16, with its mark.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) invalid("it is not UTF-16 text at byte {}", bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

// With its end, which is LF, CR or both. Python's csv module on Windows may double the CR.
std::string_view take_line(std::string_view& text) {
  std::size_t length = std::min(text.find_first_of("\r\n"), text.size());
  const std::string_view end = text.substr(length);
  length += end.starts_with("\r\r\n") ? 3 : end.starts_with("\r\n") ? 2 : 1;
  const std::string_view line = text.substr(0, length);
  text.remove_prefix(line.size());
  return line;
}

bool is_comment(std::string_view line) {
  // A spreadsheet's errors start with # too: #N/A, #DIV/0!
  const bool is_error = line.size() > 2 && line[1] >= 'A' && line[1] <= 'Z' &&
                        ((line[2] >= 'A' && line[2] <= 'Z') || line[2] == '/');
  return line.starts_with('#') && !is_error;
}

struct RowCollector {
  CsvRow row{};
  bool is_open = false;  // a quoted cell may go on in the next line
  bool skips_empty_cells = false;

  static void on_cell(void* text, std::size_t size, void* collector) {
    auto& self = *static_cast<RowCollector*>(collector);
    if (size == 0 && self.skips_empty_cells) return;
    self.row.cells.emplace_back(size == 0 ? "" : std::string(static_cast<char*>(text), size));
  }
  static void on_end(int, void* collector) {
    static_cast<RowCollector*>(collector)->is_open = false;
  }
};

}  // namespace

CsvText::CsvText(std::string bytes, std::string_view separators) : text_(std::move(bytes)) {
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) text_ = from_utf16(text_);
  if (text_.starts_with("\xef\xbb\xbf")) text_.erase(0, 3);
  if (text_.starts_with("PK\3\4")) invalid("it is a workbook or an archive; save it as CSV");
  if (text_.find('\0') != std::string::npos) invalid("expected text, found binary data");
  text_ += '\n';

  if (text_.starts_with(kSeparatorLine)) {
    separator_ = text_[kSeparatorLine.size()];
    text_[0] = '#';  // which makes it a comment
    return;
  }
  for (const char candidate : separators) {
    separator_ = candidate;
    const std::vector<CsvRow> rows = first_rows();
    const auto is_split = [](const CsvRow& row) { return row.cells.size() > 1; };
    const auto later = std::span(rows).subspan(rows.size() / 2);  // below any title
    if (2 * std::ranges::count_if(later, is_split) > std::ssize(later)) return;
  }
  separator_ = separators[0];
}

void CsvText::for_each_row(const std::function<bool(const CsvRow&)>& visit) const {
  csv_parser parser;
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, separator_);
  csv_set_blk_size(&parser, 1 << 16);

  RowCollector collector{.skips_empty_cells = separator_ == ' '};
  std::vector<std::string>& cells = collector.row.cells;
  std::int64_t number = 0;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = take_line(rest);
    ++number;
    if (!collector.is_open) {
      if (is_comment(line)) continue;
      if (line.find_first_not_of(" \t\r\n") == std::string_view::npos) {
        if (!visit(CsvRow{number})) return;
        continue;
      }
      collector.row.line = number;
      collector.is_open = true;
      cells.clear();
    }
    csv_parse(&parser, line.data(), line.size(), RowCollector::on_cell, RowCollector::on_end,
              &collector);
    if (csv_error(&parser) != CSV_SUCCESS) throw std::bad_alloc();
    if (collector.is_open) continue;
    // pandas writes "" for a value that a single column lacks.
    const bool is_missing_value = cells.size() == 1 && line.starts_with('"');
    while (!is_missing_value && !cells.empty() && cells.back().empty()) cells.pop_back();
    if (!visit(collector.row)) return;
  }
  if (collector.is_open) invalid("line {} opens a quotation that never ends", collector.row.line);
}

std::vector<CsvRow> CsvText::first_rows() const {
  constexpr std::size_t kEnoughRows = 200;
  std::vector<CsvRow> rows;
  for_each_row([&](const CsvRow& row) {
    if (!row.cells.empty()) rows.push_back(row);
    return rows.size() < kEnoughRows;
  });
  return rows;
}

}  // namespace nnc
