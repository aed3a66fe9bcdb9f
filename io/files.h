// Reading files, and writing them so that a failure leaves the old one whole.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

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

// Written under a temporary name, and renamed by `commit`. Without that, it leaves nothing behind.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void rewind();
  // Ends the writing, so that a full disk shows before any of several files is committed.
  void close();
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_path_;  // empty for a device or a pipe, which is written directly
  File file_;
};

void write_file(const std::string& path, std::string_view bytes);

// Files in one folder that replace their old versions only once all of them are written.
class OutputFolder {
 public:
  explicit OutputFolder(std::string path);

  OutputFile& open(const std::string& name);
  void write(const std::string& name, std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::vector<std::unique_ptr<OutputFile>> files_;
};

}  // namespace nnc
