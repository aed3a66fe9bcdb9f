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

// People keep a table or a compressed recording beside the tensor that they made from it.
bool is_export(const std::string& file) {
  const std::optional<FileFormat> format = format_of(file);
  return format == FileFormat::table || format == FileFormat::npz ||
         (format == FileFormat::audio && extension(file) != "wav");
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

std::string numbered_output(std::size_t number) { return fmt::format("output_{}.pb", number); }

bool is_numbered_output(std::string_view file) {
  constexpr std::string_view kPrefix = "output_";
  if (!file.starts_with(kPrefix)) return false;
  const std::size_t end = file.find_first_not_of("0123456789", kPrefix.size());
  return end > kPrefix.size() && end < file.size() &&
         (file.substr(end) == ".pb" || file.substr(end) == ".bin");
}

// Other programs name their files index.json too.
bool is_index_of_tensors(const std::string& path) {
  const std::string text = peek_file(path);
  const auto names_tensors = [](const IndexEntry& entry) {
    return std::ranges::all_of(entry.files, [](auto& file) { return format_of(file).has_value(); });
  };
  try {
    return text.empty() || std::ranges::all_of(parse_index(text), names_tensors);
  } catch (const Error&) {
    return false;
  }
}

IndexEntry save_by_number(OutputFolder& folder, const NamedResult& result, std::size_t number) {
  const std::string file = numbered_output(number);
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
  commit_tensors(folder, index, with_index);
}

void commit_tensors(OutputFolder& folder, const std::vector<IndexEntry>& index, bool with_index) {
  std::set<std::string> written;
  for (const IndexEntry& entry : index) written.insert(entry.files.begin(), entry.files.end());
  const std::string index_path = join_path(folder.path(), kIndexFile);
  const bool may_write_index = is_index_of_tensors(index_path);
  for (const std::string& file : list_directory(folder.path())) {
    if (file == kIndexFile && may_write_index) with_index = true;
    if (!is_numbered_output(file) || written.contains(file)) continue;
    // The rest of a series whose start is replaced is of no use. A whole one may be a reference.
    if (written.contains(numbered_output(0)) && extension(file) == "pb") {
      folder.remove(file);
    } else {
      with_index = true;
    }
  }
  if (with_index && !may_write_index) {
    invalid("will not replace {}, which is not an index of tensors; give another place with -o",
            quote(index_path));
  }
  if (with_index) folder.write(kIndexFile, to_json(index));
  folder.commit();
}

TensorFolder::TensorFolder(std::string directory, const std::vector<std::string>& names)
    : directory_(std::move(directory)) {
  for (const std::string& name : names) flattened_names_.insert(flattened(name));
  for (const std::string& file : list_directory(directory_)) {
    if (file == kIndexFile) {
      const std::string path = path_of(file);
      for (const auto& entry : about(quote(path), [&] { return parse_index(peek_file(path)); })) {
        index_.emplace(entry.name, entry);
      }
    } else if (format_of(file)) {
      files_by_stem_.emplace(file.substr(0, file.rfind('.')), file);
    }
  }
}

std::optional<IndexEntry> TensorFolder::find(const std::string& name) const {
  if (const auto entry = index_.find(name); entry != index_.end()) {
    note_file_is_read(path_of(kIndexFile));
    return entry->second;
  }

  std::vector stems{safe_file_name(name), name};
  if (flattened_names_.count(flattened(name)) == 1) stems.push_back(flattened(name));
  for (const std::string& stem : stems) {
    std::vector<std::string> files;
    for (auto [file, last] = files_by_stem_.equal_range(stem); file != last; ++file) {
      files.push_back(file->second);
    }
    if (files.empty()) continue;
    if (!std::ranges::all_of(files, is_export)) std::erase_if(files, is_export);
    if (files.size() > 1) {
      invalid("{} has two files for {}: {} and {}", quote(directory_), quote(name), quote(files[0]),
              quote(files[1]));
    }
    return IndexEntry{name, Structure::tensor, {files[0]}};
  }
  return std::nullopt;
}

std::optional<IndexEntry> TensorFolder::find_numbered(std::string_view prefix,
                                                      std::size_t number) const {
  // An index says which outputs are the latest, and what their numbers stand for.
  if (!index_.empty() && prefix == "output") return std::nullopt;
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
