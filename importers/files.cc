#include "importers/files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "importers/kept_file.h"
#include "io/files.h"
#include "runtime/error.h"

namespace nnc::importer {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

// The weights of a smaller file are copied out of it, and nothing needs it after loading.
constexpr std::size_t kSmallestKeptFile = 8 << 20;

struct Magic {
  std::size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", "a Git LFS pointer (fetch the real file with `git lfs pull`)"},
    {0, "/annex/objects", "a git-annex pointer"},
    {0, "PK\x03\x04", "a ZIP archive, such as a PyTorch checkpoint (export it to ONNX)"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint (export it to ONNX)"},
    {0, "\x80\x03", "a Python pickle, such as a PyTorch checkpoint (export it to ONNX)"},
    {0, "\x80\x04", "a Python pickle, such as a PyTorch checkpoint (export it to ONNX)"},
    {0, "\x80\x05", "a Python pickle, such as a PyTorch checkpoint (export it to ONNX)"},
    {4, "TFL3", "a TensorFlow Lite (TFLite) model"},
    {4, "ORTM", "a model in ONNX Runtime's own .ort format"},
    {0, "GGUF", "a GGUF model"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x1f\x8b", "a gzip archive"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "RIFF", "a WAV file"},
    {4, "\0\0\0\0{\""sv, "a safetensors file"},
};

bool is_inside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

// A Hugging Face cache keeps a model in CACHE/models--NAME/snapshots/, as links to the blobs of
// that repository, which may be links to those of the whole cache. Both paths are free of links.
bool is_cached_blob(const fs::path& file, fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    if (folder.filename() == "snapshots" &&
        repository.filename().string().starts_with("models--")) {
      return is_inside(file, repository / "blobs") ||
             is_inside(file, repository.parent_path() / "blobs");
    }
  }
  return false;
}

}  // namespace

void FileContents::release(std::string_view read) const {
  if (!kept) return;
  // Touching one page may have mapped all those of a huge page around it.
  constexpr std::size_t kHugePage = 2 << 20;
  const char* const file = bytes.data() - offset;
  const std::size_t first = (read.data() - file) / kHugePage * kHugePage;
  const std::size_t end = (read.data() + read.size() - file) / kHugePage * kHugePage + kHugePage;
  const std::size_t from = first == 0 ? 0 : first - kHugePage;
  madvise(const_cast<char*>(file) + from, std::min(end, kept->size()) - from, MADV_DONTNEED);
}

FileContents map_file(const std::string& path) {
  File file = open_file(path);
  struct stat status {};
  fstat(fileno(file.get()), &status);
  if (S_ISFIFO(status.st_mode)) {
    const auto text = std::make_shared<const std::string>(read_rest(file.get(), kLongestMessage));
    return {*text, text};
  }
  if (!S_ISREG(status.st_mode)) invalid("it is a device, not a file");
  const std::size_t size = status.st_size;
  if (size == 0) return {};
  const bool is_kept = size >= kSmallestKeptFile;
  const int flags = is_kept ? MAP_PRIVATE : MAP_PRIVATE | MAP_POPULATE;
  void* start = mmap(nullptr, size, PROT_READ, flags, fileno(file.get()), 0);
  if (start == MAP_FAILED) invalid("cannot map it: {}", std::strerror(errno));
  const std::shared_ptr<void> mapping(start, [size](void* mapped) { munmap(mapped, size); });
  FileContents contents{{static_cast<const char*>(start), size}, mapping};
  if (is_kept) contents.kept = std::make_shared<KeptFile>(path, std::move(file));
  return contents;
}

std::optional<std::string_view> foreign_format(std::string_view bytes) {
  for (const Magic& magic : kMagics) {
    if (bytes.size() > magic.offset && bytes.substr(magic.offset).starts_with(magic.bytes)) {
      return magic.format;
    }
  }
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (first == std::string_view::npos) return std::nullopt;
  const std::string_view text = bytes.substr(first);
  for (const std::string_view tag : {"<!", "<html", "<HTML", "<head", "<?xml"}) {
    if (text.starts_with(tag)) return "an HTML web page (download the raw file instead)";
  }
  if (text.starts_with('{')) return "a JSON file";
  return std::nullopt;
}

std::string ExternalFiles::resolve(const std::string& location) const {
  if (model_path_.empty()) invalid("only a model that is loaded from a file can have any");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) invalid("it is no file name");
  if (relative.is_absolute() || *relative.begin() == "..") {
    invalid("it lies outside the model's folder");
  }

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path_, error).parent_path(), error);
  // Download caches link a model and its data into one store, so the model's real folder counts.
  const fs::path real_folder = fs::canonical(model_path_, error).parent_path();
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) invalid("cannot open it: {}", error.message());
  if (!is_inside(file, folder) && !is_inside(file, real_folder) && !is_cached_blob(file, folder)) {
    invalid("it is a link that leads outside the model's folder");
  }
  if (!fs::is_regular_file(file, error)) invalid("it is not a regular file");
  return file;
}

const FileContents& ExternalFiles::open(const std::string& location) {
  auto found = files_.find(location);
  if (found == files_.end()) found = files_.emplace(location, map_file(resolve(location))).first;
  return found->second;
}

std::vector<std::string> ExternalFiles::paths() const {
  if (model_path_.empty()) return {};
  std::vector<std::string> paths = {model_path_};
  for (const auto& [location, file] : files_) paths.push_back(resolve(location));
  return paths;
}

}  // namespace nnc::importer
