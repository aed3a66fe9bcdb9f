// A large file that a model's weights stay in, and are read from when a program needs them.
//
// The file may be deleted, replaced or written over at any time. So it stays open, and is read and
// never mapped. Until its weights are first compiled, memory holds a copy of them, which stays if
// the file has changed by then. From then on, a block that differs from its hash is an error.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/files.h"
#include "runtime/tensor.h"

namespace nnc::importer {

class KeptFile : public std::enable_shared_from_this<KeptFile> {
 public:
  KeptFile(std::string path, File file);

  std::size_t size() const { return status_.st_size; }
  // A deferred tensor of the bytes from `offset` on, as they are now. They must lie in the file.
  Tensor keep(DType dtype, Extents extents, std::int64_t offset);

 private:
  class Part;

  std::int64_t size_of_block(std::int64_t block) const;
  Digest read_block(std::int64_t block, std::byte* to) const;
  void read_same_block(std::int64_t block, std::byte* to) const;
  void read(std::int64_t offset, std::int64_t size, std::byte* to);
  std::optional<Tensor> copy_to_read(std::int64_t size);
  [[noreturn]] void report_change() const;

  std::string path_;
  File file_;
  struct stat status_;
  std::uint64_t number_;                       // of this opening, among all in the process
  std::vector<std::optional<Digest>> hashes_;  // of the blocks that are kept
  std::mutex mutex_;
  std::optional<Tensor> copy_;  // takes memory only for those blocks
  std::int64_t bytes_read_ = 0;
};

}  // namespace nnc::importer
