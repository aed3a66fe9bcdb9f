// Reading files, and writing them so that a failure leaves the old one whole.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/safeguards.h"

namespace nnc {

bool exists(const std::string& path);
bool is_directory(const std::string& path);
std::string join_path(const std::string& directory, const std::string& name);
std::string base_name(const std::string& path);
std::string extension(const std::string& path);  // in lower case, without the dot
void make_directories(const std::string& path);
std::vector<std::string> list_directory(const std::string& path);  // sorted names

// A tensor's name as one harmless part of a path. Different names stay different.
std::string safe_file_name(std::string_view name);

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// The errors of these three leave it to the caller to name the file.
File open_file(const std::string& path);
std::string read_rest(std::FILE* file, std::size_t most_bytes = std::string::npos);
std::string read_file(const std::string& path);
// The start of a file that may be about to be replaced, so it does not count as read. Empty if
// there is none.
std::string peek_file(const std::string& path, std::size_t most_bytes = std::string::npos);

// Written under a temporary name, and renamed by `commit`. Without that, it leaves nothing behind.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  // Ends the writing, so that a full disk shows before any of several files is committed.
  void close();
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::optional<InterruptDelay> delay_;
  std::string path_;
  std::string temporary_path_;  // empty for a device or a pipe, which is written directly
  File file_;
};

void write_file(const std::string& path, std::string_view bytes);

// A file without a name, which nothing can leave behind.
File open_scratch_file(const std::string& directory);

// Files in one folder that replace their old versions only once all of them are written. One is
// open at a time, and whoever else writes the folder through this class waits.
class OutputFolder {
 public:
  explicit OutputFolder(std::string path);

  const std::string& path() const { return path_; }
  OutputFile& open(const std::string& name);
  void write(const std::string& name, std::string_view bytes) { open(name).write(bytes); }
  // Deletes an outdated file, along with the commit.
  void remove(const std::string& name);
  void commit();

 private:
  std::string path_;
  File lock_;
  std::vector<std::unique_ptr<OutputFile>> files_;
  std::vector<std::string> outdated_;
};

}  // namespace nnc
