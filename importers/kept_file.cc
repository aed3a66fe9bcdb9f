#include "importers/kept_file.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "runtime/tensor_source.h"

namespace nnc::importer {
namespace {

constexpr std::int64_t kBlockBytes = 32 << 10;
// Compiling is under way once this share of the file has been read.
constexpr std::int64_t kShareBeforeCompiling = 32;

struct stat status_of(const File& file) {
  struct stat status {};
  fstat(fileno(file.get()), &status);
  return status;
}

bool looks_unchanged(const struct stat& before, const struct stat& now) {
  return before.st_size == now.st_size && before.st_mtim.tv_sec == now.st_mtim.tv_sec &&
         before.st_mtim.tv_nsec == now.st_mtim.tv_nsec;
}

std::atomic<std::uint64_t> kept_files = 0;

}  // namespace

class KeptFile::Part final : public TensorSource {
 public:
  Part(std::shared_ptr<KeptFile> file, std::int64_t offset, std::int64_t size)
      : TensorSource(fmt::format("{} bytes at {} of file {}", size, offset, file->number_)),
        file_(std::move(file)),
        offset_(offset),
        size_(size) {}

  Tensor read() const override {
    Tensor bytes(DType::uint8, {size_});
    file_->read(offset_, size_, bytes.data());
    return bytes;
  }

  std::optional<Tensor> part(std::int64_t offset, std::int64_t size) const override {
    return Tensor::deferred(DType::uint8, {size},
                            std::make_shared<const Part>(file_, offset_ + offset, size));
  }

 private:
  std::shared_ptr<KeptFile> file_;
  std::int64_t offset_, size_;
};

KeptFile::KeptFile(std::string path, File file)
    : path_(std::move(path)),
      file_(std::move(file)),
      status_(status_of(file_)),
      number_(++kept_files),
      hashes_(status_.st_size / kBlockBytes + 1) {}

Tensor KeptFile::keep(DType dtype, Extents extents, std::int64_t offset) {
  const std::int64_t size = product(extents) * element_size(dtype);
  if (offset + size > status_.st_size) report_change();
  if (!copy_ && bytes_read_ == 0) copy_ = Tensor(DType::uint8, {status_.st_size});
  std::vector<std::byte> unkept(copy_ ? 0 : kBlockBytes);
  for (std::int64_t block = offset / kBlockBytes; block * kBlockBytes < offset + size; ++block) {
    if (hashes_[block]) continue;
    hashes_[block] = read_block(block, copy_ ? copy_->data() + block * kBlockBytes : unkept.data());
  }
  return Tensor::deferred(dtype, std::move(extents),
                          std::make_shared<const Part>(shared_from_this(), offset, size));
}

std::int64_t KeptFile::size_of_block(std::int64_t block) const {
  return std::min<std::int64_t>(kBlockBytes, status_.st_size - block * kBlockBytes);
}

Digest KeptFile::read_block(std::int64_t block, std::byte* to) const {
  const std::int64_t size = size_of_block(block);
  for (std::int64_t done = 0; done < size;) {
    const ssize_t count =
        pread(fileno(file_.get()), to + done, size - done, block * kBlockBytes + done);
    if (count == 0) report_change();
    if (count < 0 && errno != EINTR) {
      invalid("cannot read the weights in {}: {}", quote(path_), std::strerror(errno));
    }
    done += std::max<ssize_t>(count, 0);
  }
  return digest_of({reinterpret_cast<const char*>(to), static_cast<std::size_t>(size)});
}

void KeptFile::read_same_block(std::int64_t block, std::byte* to) const {
  if (read_block(block, to) != hashes_[block]) report_change();
}

// The copy, while there is one. It must go before packed weights fill as much memory again.
std::optional<Tensor> KeptFile::copy_to_read(std::int64_t size) {
  const std::scoped_lock lock(mutex_);
  bytes_read_ += size;
  const bool is_compiling = bytes_read_ > status_.st_size / kShareBeforeCompiling;
  if (copy_ && is_compiling && looks_unchanged(status_, status_of(file_))) copy_.reset();
  return copy_;
}

void KeptFile::read(std::int64_t offset, std::int64_t size, std::byte* to) {
  if (const std::optional<Tensor> copy = copy_to_read(size)) {
    std::memcpy(to, copy->data() + offset, size);
    return;
  }
  std::vector<std::byte> whole_block(kBlockBytes);
  for (std::int64_t done = 0; done < size;) {
    const std::int64_t block = (offset + done) / kBlockBytes, first = (offset + done) % kBlockBytes;
    const std::int64_t count = std::min(size - done, size_of_block(block) - first);
    if (count == size_of_block(block)) {
      read_same_block(block, to + done);
    } else {
      read_same_block(block, whole_block.data());
      std::memcpy(to + done, whole_block.data() + first, count);
    }
    done += count;
  }
}

void KeptFile::report_change() const {
  invalid("the file {} has changed since the model was loaded; load it again", quote(path_));
}

}  // namespace nnc::importer
