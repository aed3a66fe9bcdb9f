// A .csv or .tsv file as a tensor. Each row is a step or a sample, and each column a feature.
//
// Where a file can be read in two ways, that is an error that names the flag which decides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "driver/tensors/csv.h"
#include "driver/tensors/file_hints.h"

namespace nnc {

class TableFile {
 public:
  TableFile(const std::string& path, FileHints hints, const Declaration& input = {});

  // Of the columns. Empty without a header.
  std::vector<std::string> names() const;
  // `choice` lists columns by name, by number from 1, or as ranges: "ax,ay" or "2-4". Without one
  // it takes the column that has the input's name, or else all that hold its kind of data.
  Tensor read(const std::string& choice) const;

 private:
  void find_header(const std::vector<CsvRow>& rows);
  void find_sparse_columns();
  std::optional<std::size_t> find_column(const std::string& name) const;
  std::vector<std::size_t> chosen_columns(const std::string& choice) const;
  std::vector<std::size_t> default_columns() const;
  std::string name_of(std::size_t column) const;
  std::string describe_omissions(bool with_columns) const;
  template <class Visit>
  void for_each_cell(const std::vector<std::size_t>& columns, const Visit& visit) const;
  char decimal_mark(const std::vector<std::size_t>& columns) const;
  Tensor read_numbers(const std::vector<std::size_t>& columns) const;
  Tensor read_strings(const std::vector<std::size_t>& columns, const std::string& choice) const;

  std::string path_;
  FileHints hints_;
  Declaration input_;
  CsvText text_;
  std::vector<bool> holds_numbers_;  // for each column
  std::vector<CsvRow> header_;       // the rows above the data that are as wide as it
  std::int64_t first_line_ = 1;      // of the data
};

}  // namespace nnc
