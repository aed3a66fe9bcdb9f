#include "cpp_backend/build_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "io/files.h"

namespace nnc {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kKeptUnused(7);

// Whatever lies in the folder gets run, so nobody else may be able to write there.
bool is_private(const std::string& folder) {
  struct stat status;
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
         ::access(folder.c_str(), W_OK | X_OK) == 0;
}

// Empty if there is none that can be trusted.
std::string user_cache_folder() {
  const auto absolute_path_in = [](const char* variable) {
    const char* const value = std::getenv(variable);
    return std::string(value != nullptr && value[0] == '/' ? value : "");
  };
  std::string root = absolute_path_in("XDG_CACHE_HOME");
  if (root.empty() && !absolute_path_in("HOME").empty())
    root = absolute_path_in("HOME") + "/.cache";
  if (root.empty()) return {};

  std::error_code ignored;
  fs::create_directories(root + "/nnc", ignored);
  const std::string folder = root + "/nnc/cpp";
  ::mkdir(folder.c_str(), S_IRWXU);
  return is_private(folder) ? folder : "";
}

}  // namespace

WorkFolder::WorkFolder(const std::string& parent) : path_(parent + "/nnc-build-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    invalid("cannot make a folder in {}: {}", quote(parent), std::strerror(errno));
  }
}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void WorkFolder::write(const std::string& file, std::string_view contents) const {
  const fs::path path = join_path(path_, file);
  make_directories(path.parent_path());
  write_file(path, contents);
}

BuildCache::BuildCache() : folder_(user_cache_folder()) {
  if (folder_.empty()) {
    fallback_ = std::make_unique<WorkFolder>(fs::absolute(fs::temp_directory_path()));
    folder_ = fallback_->path();
  }
}

std::string BuildCache::name_for(std::string identity, std::span<const GeneratedFile> sources) {
  for (const GeneratedFile& file : sources) identity += '\0' + file.contents;
  const Digest digest =
      Tensor::borrow(DType::uint8, {std::ssize(identity)}, identity.data()).digest();
  return fmt::format("m{:016x}{:016x}", digest[0], digest[1]);
}

std::string BuildCache::find_or_build(const std::string& identity,
                                      std::span<const GeneratedFile> sources,
                                      const Build& build) const {
  std::string path = join_path(folder_, name_for(identity, sources));
  if (!exists(path)) {
    remove_unused();
    const WorkFolder work(folder_);
    for (const GeneratedFile& file : sources) work.write(file.path, file.contents);
    const std::string result = join_path(work.path(), "result");
    build(work.path(), result);
    // An entry appears whole or not at all, also to another nnc that builds the same one.
    std::error_code error;
    fs::rename(result, path, error);
    if (error) invalid("cannot write {}: {}", quote(path), error.message());
  }
  mark_used(path);
  return path;
}

void BuildCache::mark_used(const std::string& path) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
}

void BuildCache::remove_unused() const {
  const auto oldest = fs::file_time_type::clock::now() - kKeptUnused;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
    if (entry.last_write_time(error) < oldest && !error) fs::remove_all(entry.path(), error);
  }
}

}  // namespace nnc
