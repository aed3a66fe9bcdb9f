#include "io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "runtime/error.h"

namespace nnc {
namespace {

namespace fs = std::filesystem;

// Leaves room for a hash, an element's number and an extension within 255 bytes.
constexpr std::size_t kLongestFileName = 200;

std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_directory(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string join_path(const std::string& directory, const std::string& name) {
  return directory.empty() || directory.ends_with('/') ? directory + name : directory + "/" + name;
}

std::string base_name(const std::string& path) { return fs::path(path).filename(); }

std::string extension(const std::string& path) {
  std::string text = fs::path(path).extension();
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text.empty() ? text : text.substr(1);
}

void make_directories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) invalid("cannot make the folder {}: {}", quote(path), error.message());
}

std::vector<std::string> list_directory(const std::string& path) {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path, error)) {
    names.push_back(entry.path().filename());
  }
  if (error) invalid("cannot read the folder {}: {}", quote(path), error.message());
  std::sort(names.begin(), names.end());
  return names;
}

std::string safe_file_name(std::string_view name) {
  constexpr std::string_view kReserved = "/\\%#*?\"<>|";
  const bool is_plain_text = printable(name) == name;
  std::string result;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool misleads = result.empty() && (c == '.' || c == '-');
    const bool unprintable = byte < 0x80 ? std::iscntrl(byte) != 0 : !is_plain_text;
    if (misleads || unprintable || kReserved.find(c) != std::string_view::npos) {
      result += fmt::format("%{:02X}", byte);
    } else {
      result += c;
    }
  }
  if (!result.empty() && result.size() <= kLongestFileName) return result;

  std::size_t kept = std::min(result.size(), kLongestFileName);
  while (continues_character(result[kept])) --kept;
  return fmt::format("{}%%{:016x}", result.substr(0, kept), fnv1a(name));
}

File open_file(const std::string& path) {
  if (is_directory(path)) invalid("expected a file, found a folder");
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) invalid("cannot open it: {}", std::strerror(errno));
  note_file_is_read(path);
  return file;
}

std::string read_rest(std::FILE* file, std::size_t most_bytes) {
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  while (std::feof(file) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file));
    if (std::ferror(file) != 0) invalid("cannot read it: {}", std::strerror(errno));
    if (bytes.size() > most_bytes) invalid("it is longer than {} bytes", most_bytes);
  }
  return bytes;
}

std::string read_file(const std::string& path) { return read_rest(open_file(path).get()); }

std::string peek_file(const std::string& path, std::size_t most_bytes) {
  std::error_code error;
  const std::size_t size = fs::file_size(path, error);
  if (error) return {};
  std::string bytes(std::min(size, most_bytes), '\0');
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) invalid("cannot open {}: {}", quote(path), std::strerror(errno));
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  return bytes;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    file_.reset(std::fopen(path_.c_str(), "wbe"));
  } else {
    static std::atomic<int> serial = 0;
    refuse_if_read(path_);
    delay_.emplace();
    if (fs::exists(status) && fs::is_symlink(path_, ignored)) path_ = fs::canonical(path_);
    do {
      const std::string name = fmt::format(".nnc-{}-{}.tmp", getpid(), serial++);
      temporary_path_ = fs::path(path_).replace_filename(name);
      file_.reset(std::fopen(temporary_path_.c_str(), "wbxe"));
    } while (!file_ && errno == EEXIST);
    if (file_ && fs::exists(status))
      fs::permissions(temporary_path_, status.permissions(), ignored);
  }
  if (!file_) fail();
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) std::remove(temporary_path_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  InterruptDelay::throw_if_interrupted();
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void OutputFile::close() {
  if (file_ && std::fclose(file_.release()) != 0) fail();
}

void OutputFile::commit() {
  close();
  if (!temporary_path_.empty() && std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail();
  temporary_path_.clear();
}

void OutputFile::fail() const {
  const char* reason = std::strerror(errno);
  invalid("cannot write {}: {}", quote(path_), reason);
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

File open_scratch_file(const std::string& directory) {
  const InterruptDelay until_it_has_no_name;
  std::string path = join_path(directory, ".nnc-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) invalid("cannot write in {}: {}", quote(directory), std::strerror(errno));
  std::remove(path.c_str());
  return File(fdopen(descriptor, "w+b"));
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  make_directories(path_);
  // Some file systems have no locks. They are written all the same.
  lock_.reset(std::fopen(path_.c_str(), "re"));
  if (lock_) flock(fileno(lock_.get()), LOCK_EX);
}

OutputFile& OutputFolder::open(const std::string& name) {
  if (!files_.empty()) files_.back()->close();
  const fs::path file = join_path(path_, name);
  if (name.find('/') != std::string::npos) make_directories(file.parent_path());
  return *files_.emplace_back(std::make_unique<OutputFile>(file));
}

void OutputFolder::remove(const std::string& name) {
  refuse_if_read(outdated_.emplace_back(join_path(path_, name)));
}

void OutputFolder::commit() {
  if (!files_.empty()) files_.back()->close();
  for (const auto& file : files_) file->commit();
  for (const std::string& path : outdated_) {
    if (std::remove(path.c_str()) == 0) continue;
    invalid("cannot remove the outdated {}: {}", quote(path), std::strerror(errno));
  }
}

}  // namespace nnc
