#include "driver/tensors/saved_tensors.h"

#include <algorithm>

#include "driver/system/console.h"
#include "driver/tensors/npy.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"

namespace nnc {
namespace {

constexpr const char* kIndexFile = "index.json";

std::string file_name(const std::string& stem, const std::string& format) {
  const std::string name = stem + "." + format;
  return name == kIndexFile ? stem + "#." + format : name;
}

// Scripts commonly turn the slashes of a name into underscores.
std::string flattened(std::string name) {
  std::ranges::replace(name, '/', '_');
  return name;
}

IndexEntry save_by_name(OutputFolder& folder, const NamedResult& result,
                        const std::string& format) {
  IndexEntry entry{result.declaration.name, result.data.structure};
  for (const Tensor& tensor : result.data.tensors) {
    std::string stem = safe_file_name(entry.name);
    if (entry.structure == Structure::sequence) stem += fmt::format("#{}", entry.files.size());
    entry.files.push_back(file_name(stem, format));
    folder.write(entry.files.back(),
                 format == "npy" ? to_npy(tensor) : to_json(tensor, result.declaration));
  }
  return entry;
}

IndexEntry save_by_number(OutputFolder& folder, const NamedResult& result, std::size_t number) {
  const std::string file = fmt::format("output_{}.pb", number);
  folder.write(file, serialize_onnx_data(result.data, result.declaration));
  return {result.declaration.name, Structure::tensor, {file}};
}

}  // namespace

void save_tensors(const std::string& directory, const std::vector<NamedResult>& results,
                  const std::string& format, bool with_index) {
  OutputFolder folder(directory);
  std::vector<IndexEntry> index;
  for (const NamedResult& result : results) {
    if (format == "pb") {
      index.push_back(save_by_number(folder, result, index.size()));
    } else {
      index.push_back(save_by_name(folder, result, format));
      with_index =
          with_index || index.back().files != std::vector{index.back().name + "." + format};
    }
  }
  // An index from an earlier run would mislead.
  if (with_index || exists(join_path(directory, kIndexFile)))
    folder.write(kIndexFile, to_json(index));
  folder.commit();
}

TensorFolder::TensorFolder(std::string directory, const std::vector<std::string>& names)
    : directory_(std::move(directory)) {
  for (const std::string& name : names) flattened_names_.insert(flattened(name));
  for (const std::string& file : list_directory(directory_)) {
    if (file == kIndexFile) {
      const std::string path = path_of(file);
      for (const auto& entry : about(quote(path), [&] { return parse_index(read_file(path)); })) {
        index_.emplace(entry.name, entry);
      }
    } else if (format_of(file)) {
      files_by_stem_.emplace(file.substr(0, file.rfind('.')), file);
    }
  }
}

std::optional<IndexEntry> TensorFolder::find(const std::string& name) const {
  if (const auto entry = index_.find(name); entry != index_.end()) return entry->second;

  std::vector stems{safe_file_name(name), name};
  if (flattened_names_.count(flattened(name)) == 1) stems.push_back(flattened(name));
  for (const std::string& stem : stems) {
    const auto [first, last] = files_by_stem_.equal_range(stem);
    if (first == last) continue;
    if (std::next(first) != last) {
      invalid("{} has two files for {}: {} and {}", quote(directory_), quote(name),
              quote(first->second), quote(std::next(first)->second));
    }
    return IndexEntry{name, Structure::tensor, {first->second}};
  }
  return std::nullopt;
}

std::optional<IndexEntry> TensorFolder::find_numbered(std::string_view prefix,
                                                      std::size_t number) const {
  if (!index_.empty()) return std::nullopt;  // It says what the numbers stand for.
  const auto [first, last] = files_by_stem_.equal_range(fmt::format("{}_{}", prefix, number));
  for (const char* wanted : {"pb", "bin"}) {
    for (auto file = first; file != last; ++file) {
      if (extension(file->second) == wanted) {
        return IndexEntry{file->first, Structure::tensor, {file->second}};
      }
    }
  }
  return std::nullopt;
}

std::string TensorFolder::path_of(const std::string& file) const {
  if (file.find('/') != std::string::npos) {
    invalid("the index of {} names {}, which is not in that folder", quote(directory_),
            quote(file));
  }
  return join_path(directory_, file);
}

Data TensorFolder::read(const IndexEntry& entry, const Declaration& declaration,
                        const ReadSettings& settings) const {
  const auto read_one = [&](const std::string& file) {
    const std::string path = path_of(file);
    return about(quote(path), [&] { return read_data(path, declaration, settings); });
  };
  if (entry.structure == Structure::none) return {};
  if (entry.structure == Structure::tensor) return read_one(entry.files[0]);
  std::vector<Tensor> elements;
  elements.reserve(entry.files.size());
  for (const std::string& file : entry.files) elements.push_back(read_one(file).tensor());
  return Data::sequence(std::move(elements));
}

}  // namespace nnc
