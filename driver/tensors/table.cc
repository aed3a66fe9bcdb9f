#include "driver/tensors/table.h"

#include <strings.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "driver/system/console.h"
#include "driver/tensors/numerals.h"
#include "driver/tensors/table_shape.h"
#include "io/files.h"

namespace nnc {
namespace {

// A comma is late, since it may be a decimal mark. NumPy's savetxt writes spaces.
std::string_view separators_for(const std::string& path, const FileHints& hints,
                                const Declaration& input) {
  if (hints.decimal == ",") return "\t;|";
  if (input.dtype == DType::string) return extension(path) == "tsv" ? "\t" : "\t;,";
  return extension(path) == "tsv" ? "\t;| " : "\t;|, ";
}

const std::string& cell_at(const CsvRow& row, std::size_t column) {
  static const std::string kEmpty;
  return column < row.cells.size() ? row.cells[column] : kEmpty;
}

// The later rows are the surest to be data.
std::vector<bool> columns_of_numbers(const std::vector<CsvRow>& rows) {
  const std::span<const CsvRow> later = std::span(rows).subspan(rows.size() / 2);
  std::vector<bool> holds_numbers(later[later.size() / 2].cells.size());
  for (const CsvRow& row : later) {
    for (std::size_t i = 0; i < std::min(holds_numbers.size(), row.cells.size()); ++i) {
      if (is_numeral(row.cells[i])) holds_numbers[i] = true;
    }
  }
  return holds_numbers;
}

// How R, databases and spreadsheets mark a missing value.
bool is_missing(const std::string& cell) {
  return cell == "NA" || cell == "N/A" || cell == "NULL" || cell == "null" || cell == "#N/A";
}

// pandas names columns that have no names 0, 1, 2 and so on.
bool counts_columns(const CsvRow& row, std::size_t first) {
  for (std::size_t i = first; i < row.cells.size(); ++i) {
    if (row.cells[i] != std::to_string(i - first)) return false;
  }
  return row.cells.size() > first;
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == ',') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

}  // namespace

TableFile::TableFile(const std::string& path, FileHints hints, const Declaration& input)
    : path_(path),
      hints_(std::move(hints)),
      input_(input),
      text_(read_file(path), separators_for(path, hints_, input)) {
  const std::vector<CsvRow> rows = text_.first_rows();
  if (rows.empty()) invalid("it is empty");
  holds_numbers_ = columns_of_numbers(rows);
  find_header(rows);
  if (input.dtype && input.dtype != DType::string) find_sparse_columns();
}

// A sensor that starts late or stops early has gaps to report, and must not pass for text. So the
// first value of such a column decides.
void TableFile::find_sparse_columns() {
  std::vector<bool> is_decided = holds_numbers_;
  text_.for_each_row([&](const CsvRow& row) {
    if (row.line < first_line_) return true;
    for (std::size_t i = 0; i < is_decided.size(); ++i) {
      const std::string& cell = cell_at(row, i);
      if (is_decided[i] || cell.empty() || is_missing(cell)) continue;
      is_decided[i] = true;
      holds_numbers_[i] = is_numeral(cell);
    }
    return std::ranges::count(is_decided, false) > 0;
  });
}

void TableFile::find_header(const std::vector<CsvRow>& rows) {
  const std::size_t width = holds_numbers_.size();
  const auto numbers_in = [&](const CsvRow& row) {
    std::int64_t count = 0;
    for (std::size_t i = 0; i < width; ++i)
      count += holds_numbers_[i] && is_numeral(cell_at(row, i));
    return count;
  };
  const std::int64_t wanted = std::ranges::count(holds_numbers_, true);
  const auto is_data = [&](const CsvRow& row) {
    if (hints_.header_lines) return row.line > *hints_.header_lines;
    if (wanted == 0) return &row != &rows[0];
    return numbers_in(row) == wanted;
  };
  auto data = std::ranges::find_if(rows, is_data);

  // A row of data with a mistake in it must not pass for a part of the header.
  const auto is_header = [&](const CsvRow& row) {
    if (std::ranges::all_of(row.cells, is_missing)) return false;
    return numbers_in(row) == 0 || (row.cells[0].empty() && counts_columns(row, 1));
  };
  while (!hints_.header_lines && data != rows.begin() && !is_header(data[-1])) --data;
  if (data == rows.end())
    invalid("it has no rows below its header; --header 0 says that it has none");
  first_line_ = data->line;
  std::copy_if(rows.begin(), data, std::back_inserter(header_),
               [&](const CsvRow& row) { return row.cells.size() >= width; });
  // A last column may be empty in most rows, as one for remarks is.
  if (!header_.empty()) holds_numbers_.resize(header_.back().cells.size());
  if (hints_.header_lines) return;

  const bool may_be_data = wanted == 1 && header_.size() > 1 && data[-2].line + 1 == data[-1].line;
  if (may_be_data) {
    invalid(
        "line {} has {}, which may be a heading or a mistake; say how many lines the header "
        "has with --header",
        data[-1].line, quote(join(data[-1].cells)));
  }
  const bool is_integer_next =
      rows.size() < 2 || std::ranges::all_of(rows[1].cells, [](auto& cell) {
        return cell.find_first_of(".,e") == std::string::npos;
      });
  if (header_.empty() && counts_columns(*data, 0) && !is_integer_next) {
    const std::string problem = fmt::format(
        "line {} may be data, or the numbers that pandas gives to columns; decide with --header 0 "
        "or --header {}",
        data->line, data->line);
    if (width > 2) invalid("{}", problem);
    note(fmt::format("{}: {}. It is read as data", quote(path_), problem));
  }
}

std::vector<std::string> TableFile::names() const {
  std::vector<std::string> names;
  for (const CsvRow& row : header_) names.insert(names.end(), row.cells.begin(), row.cells.end());
  return names;
}

std::optional<std::size_t> TableFile::find_column(const std::string& name) const {
  if (name.empty()) return std::nullopt;
  for (const auto compare : {strcmp, strcasecmp}) {
    const auto is_named = [&](const std::string& cell) {
      return compare(cell.c_str(), name.c_str()) == 0;
    };
    for (const CsvRow& row : header_) {
      const auto count = std::ranges::count_if(row.cells, is_named);
      if (count > 1) invalid("it has {} columns named {}; choose by number", count, quote(name));
      if (count == 1) return std::ranges::find_if(row.cells, is_named) - row.cells.begin();
    }
  }
  return std::nullopt;
}

std::string TableFile::name_of(std::size_t column) const {
  const bool has_name = !header_.empty() && !cell_at(header_[0], column).empty();
  return has_name ? quote(header_[0].cells[column]) : std::to_string(column + 1);
}

std::vector<std::size_t> TableFile::chosen_columns(const std::string& choice) const {
  if (const auto column = find_column(choice)) return {*column};
  std::vector<std::size_t> columns;
  for (const std::string& part : split_at_commas(choice)) {
    if (const auto column = find_column(part)) {
      columns.push_back(*column);
      continue;
    }
    const std::size_t dash = part.find('-');
    const auto number = [](const std::string& text) {
      return parse_numeral(text, '.').value_or(Numeral{}).integer.value_or(0);
    };
    const std::int64_t first = number(part.substr(0, dash));
    const std::int64_t last = dash == std::string::npos ? first : number(part.substr(dash + 1));
    if (first < 1 || last < first || last > std::ssize(holds_numbers_)) {
      std::vector<std::string> all;
      for (std::size_t i = 0; i < holds_numbers_.size(); ++i) all.push_back(name_of(i));
      invalid("it has no column {}; its columns are {}", quote(part), abridged(all));
    }
    for (std::int64_t column = first; column <= last; ++column) columns.push_back(column - 1);
  }
  return columns;
}

std::vector<std::size_t> TableFile::default_columns() const {
  // pandas and R write the rows' numbers under an empty heading.
  const bool has_index = !header_.empty() && std::ranges::all_of(header_, [](const CsvRow& row) {
    return row.cells[0].empty();
  });
  std::vector<std::size_t> columns;
  for (std::size_t i = has_index ? 1 : 0; i < holds_numbers_.size(); ++i) {
    if (holds_numbers_[i] != (input_.dtype == DType::string)) columns.push_back(i);
  }
  // An input named x may well take the columns x, y and z.
  if (!has_axes_for_columns(input_, std::ssize(columns))) {
    if (const auto column = find_column(input_.name)) return {*column};
  }
  if (columns.empty())
    invalid("none of its columns holds {}", input_.dtype == DType::string ? "text" : "numbers");
  return columns;
}

template <class Visit>
void TableFile::for_each_cell(const std::vector<std::size_t>& columns, const Visit& visit) const {
  const std::size_t width = holds_numbers_.size();
  text_.for_each_row([&](const CsvRow& row) {
    if (row.line < first_line_ || row.cells.empty()) return true;
    if (row.cells.size() > width) {
      invalid("line {} has {} cells, and the others {}", row.line, row.cells.size(), width);
    }
    for (const std::size_t column : columns) visit(row.line, column, cell_at(row, column));
    return true;
  });
}

// The first number that reads in only one way decides.
char TableFile::decimal_mark(const std::vector<std::size_t>& columns) const {
  if (!hints_.decimal.empty()) return hints_.decimal[0];
  std::optional<char> mark;
  std::string doubt;
  for_each_cell(columns, [&](std::int64_t line, std::size_t, const std::string& cell) {
    if (mark || cell.find_first_of(".,") == std::string::npos) return;
    const bool with_point = parse_numeral(cell, '.').has_value();
    if (with_point != parse_numeral(cell, ',').has_value()) {
      mark = with_point ? '.' : ',';
    } else if (with_point && doubt.empty()) {
      // Only where semicolons separate cells is a point likely to group thousands.
      if (cell.find(',') == std::string::npos && text_.separator() != ';') return;
      doubt = fmt::format("{} on line {}", quote(cell), line);
    }
  });
  if (!mark && !doubt.empty()) {
    invalid("{} may have decimals or thousands; give the decimal mark with --decimal", doubt);
  }
  return mark.value_or('.');
}

Tensor TableFile::read_numbers(const std::vector<std::size_t>& columns) const {
  const char mark = decimal_mark(columns);
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  for_each_cell(columns, [&](std::int64_t line, std::size_t column, const std::string& cell) {
    const std::optional<Numeral> numeral = parse_numeral(cell, mark);
    if (!numeral) {
      invalid("line {}, column {}: expected a number{}, found {}", line, name_of(column),
              is_numeral(cell) ? fmt::format(" with the decimal mark '{}'", mark) : "",
              cell.empty() ? "an empty cell" : quote(cell));
    }
    if (numeral->integer && integers.size() == reals.size()) integers.push_back(*numeral->integer);
    reals.push_back(numeral->real);
  });
  const Extents extents{std::ssize(reals) / std::ssize(columns), std::ssize(columns)};
  if (integers.size() < reals.size()) return Tensor::from_doubles(DType::float64, extents, reals);

  const bool is_cut_at_decimals = text_.separator() == ',' && holds_numbers_.size() == 2 &&
                                  header_.empty() && hints_.decimal.empty() &&
                                  is_float(input_.dtype.value_or(DType::int64)) &&
                                  !has_axes_for_columns(input_, 2);
  if (is_cut_at_decimals) {
    invalid(
        "its commas may separate two columns or mark decimals; give the decimal mark with "
        "--decimal");
  }
  return Tensor::from_integers(DType::int64, extents, integers);
}

Tensor TableFile::read_strings(const std::vector<std::size_t>& columns,
                               const std::string& choice) const {
  // Without numbers, only a name that is asked for shows that the first row is a header.
  const bool is_named = find_column(input_.name) || find_column(split_at_commas(choice)[0]);
  if (std::ranges::count(holds_numbers_, true) == 0 && !hints_.header_lines && !is_named) {
    invalid("its first line may be data or a header; decide with --header 0 or --header 1");
  }
  std::vector<std::string> texts;
  for_each_cell(columns,
                [&](std::int64_t, std::size_t, const std::string& cell) { texts.push_back(cell); });
  return Tensor::from_strings({std::ssize(texts) / std::ssize(columns), std::ssize(columns)},
                              texts);
}

// Empty rows among the data may be lost samples, and text may be numbers with a unit.
std::string TableFile::describe_omissions(bool with_columns) const {
  std::vector<std::string> omissions;
  for (std::size_t i = 0; with_columns && i < holds_numbers_.size(); ++i) {
    if (!holds_numbers_[i]) omissions.push_back(fmt::format("the text of column {}", name_of(i)));
  }
  std::vector<std::string> lines;
  std::size_t among_data = 0;
  text_.for_each_row([&](const CsvRow& row) {
    if (!row.cells.empty()) among_data = lines.size();
    if (row.cells.empty() && row.line > first_line_) lines.push_back(std::to_string(row.line));
    return true;
  });
  lines.resize(among_data);
  if (!lines.empty()) {
    omissions.push_back(
        fmt::format("the empty line{} {}", lines.size() == 1 ? "" : "s", abridged(lines)));
  }
  return omissions.empty() ? "" : "; without " + abridged(omissions);
}

Tensor TableFile::read(const std::string& choice) const {
  const std::vector<std::size_t> columns =
      choice.empty() ? default_columns() : chosen_columns(choice);
  const Tensor table =
      input_.dtype == DType::string ? read_strings(columns, choice) : read_numbers(columns);

  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(name_of(column));
  const std::int64_t rows = table.extents()[0];
  note(fmt::format("{}: {} row{} from line {} on, of column{} {}{}", quote(path_), rows,
                   rows == 1 ? "" : "s", first_line_, names.size() == 1 ? "" : "s", abridged(names),
                   describe_omissions(choice.empty() && input_.dtype != DType::string)));
  return fit_table(table, input_);
}

}  // namespace nnc
