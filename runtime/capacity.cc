#include "runtime/capacity.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/poison.h"

namespace nnc {

Tensor reserve_pages(DType dtype, const Extents& extents) {
  const auto size = static_cast<std::size_t>((Dim(product(extents)) * element_size(dtype)).value());
  if (size == 0 || kPoisonsMemory) return {dtype, extents};
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    over_limit("there is not enough memory for a {}{} tensor", dtype, to_string(extents));
  }
  // The positions in use are scattered, and each would bring in a whole huge page.
  madvise(memory, size, MADV_NOHUGEPAGE);
  const std::shared_ptr<void> owner(memory, [size](void* start) { munmap(start, size); });
  return Tensor::borrow(dtype, extents, memory, owner);
}

void copy_positions(const Tensor& from, Tensor& to, int axis, std::int64_t count) {
  const std::span<const std::int64_t> extents = from.extents();
  const std::int64_t position = product(extents.subspan(axis + 1)) * element_size(from.dtype());
  if (count * position == 0) return;
  for (std::int64_t row = 0, rows = product(extents.first(axis)); row < rows; ++row) {
    std::copy_n(from.data() + row * extents[axis] * position, count * position,
                to.data() + row * to.extents()[axis] * position);
  }
}

}  // namespace nnc
