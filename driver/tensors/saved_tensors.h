// A folder of tensors that are saved by name, as `run` writes and `--expect` reads it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "driver/tensors/json.h"
#include "driver/tensors/tensor_file.h"
#include "io/files.h"

namespace nnc {

struct NamedResult {
  Declaration declaration;
  Data data;
};

// `format` is npy, json or pb. The folder gets an index if `with_index`, or if a name is no file
// name.
void save_tensors(const std::string& directory, const std::vector<NamedResult>& results,
                  const std::string& format, bool with_index);

// Ends the writing of the files in `index`, so that no earlier run's can be taken for them.
void commit_tensors(OutputFolder& folder, const std::vector<IndexEntry>& index, bool with_index);

// The data files of a folder, by the names of the tensors that they hold.
class TensorFolder {
 public:
  // `names` are all those that `find` may be asked for.
  TensorFolder(std::string directory, const std::vector<std::string>& names);

  // Looks in the index, and then for the name with any known extension.
  std::optional<IndexEntry> find(const std::string& name) const;
  // Looks for PREFIX_N.pb, as in ONNX's test data, or PREFIX_N.bin.
  std::optional<IndexEntry> find_numbered(std::string_view prefix, std::size_t number) const;

  std::string path_of(const std::string& file) const;
  // Reads what an entry names, in the files' own type.
  Data read(const IndexEntry& entry, const Declaration& declaration,
            const ReadSettings& settings) const;

 private:
  std::string directory_;
  std::map<std::string, IndexEntry> index_;
  std::multimap<std::string, std::string> files_by_stem_;
  std::multiset<std::string> flattened_names_;
};

}  // namespace nnc
