// The files of a model: reading them, keeping external data inside the model's folder, and telling
// what a file is when it is no model.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::importer {

// Protobuf reads and writes less than this many bytes.
inline constexpr std::size_t kLongestMessage = std::numeric_limits<int>::max();

class KeptFile;

struct FileContents {
  std::string_view bytes;
  std::shared_ptr<const void> owner{};  // keeps `bytes` valid
  std::shared_ptr<KeptFile> kept{};     // if the file is so large that its weights stay there
  std::size_t offset = 0;               // of `bytes` in the file

  FileContents part(std::size_t first, std::size_t size) const {
    return {bytes.substr(first, size), owner, kept, offset + first};
  }
  // Lets the pages of some bytes that have been read leave memory. They come back if read again.
  void release(std::string_view read) const;
};

// Maps a regular file, and reads a pipe. Errors do not repeat the path.
FileContents map_file(const std::string& path);

// What the bytes look like, if it is something that people mistake for a model: "a Git LFS
// pointer".
std::optional<std::string_view> foreign_format(std::string_view bytes);

// The files beside a model. Each is mapped once.
class ExternalFiles {
 public:
  ExternalFiles() = default;  // for a model in memory, which has none
  explicit ExternalFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  const FileContents& open(const std::string& location);
  std::vector<std::string> paths() const;  // of the model, and of each file that was opened

 private:
  std::string resolve(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, FileContents> files_;
};

}  // namespace nnc::importer
