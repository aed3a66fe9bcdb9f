#include "runtime/huge_page_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "runtime/poison.h"

namespace nnc {
namespace {

constexpr std::int64_t kFewestBytes = 64 << 10, kMostBytes = 32 << 20;
constexpr std::int64_t kBytesBeforePooling = 8 << 20;
constexpr std::int64_t kBlockBytes = 128 << 20;  // of addresses

}  // namespace

std::optional<Tensor> HugePagePool::take(DType dtype, const Extents& extents) {
  const std::int64_t bytes = (Dim(product(extents)) * element_size(dtype)).value();
  if (kPoisonsMemory || bytes < kFewestBytes || bytes > kMostBytes) return std::nullopt;
  asked_ += bytes;
  if (asked_ <= kBytesBeforePooling) return std::nullopt;

  const std::int64_t page = sysconf(_SC_PAGESIZE), size = (bytes + page - 1) / page * page;
  std::shared_ptr<Tensor> block = block_.lock();
  if (!block || used_ + size > kBlockBytes) {
    block_ = block = std::make_shared<Tensor>(DType::uint8, Extents{kBlockBytes});
    used_ = 0;
  }
  std::byte* const data = block->data() + std::exchange(used_, used_ + size);
  // Its neighbours may outlive it, so it gives its pages back itself.
  const std::shared_ptr<void> owner(data, [block, size](void* start) {
    if (block.use_count() > 1) madvise(start, size, MADV_DONTNEED);
  });
  return Tensor::borrow(dtype, extents, data, owner);
}

}  // namespace nnc
