// Copies each stream's tensors into those of a batch, which hold them one after another, and back.
#ifndef NNC_SOFT_BACKEND_SUPPORT_STREAMS_H_
#define NNC_SOFT_BACKEND_SUPPORT_STREAMS_H_

#include <cstdint>
#include <cstring>
#include <new>

namespace nnc::kernels::generated {
namespace {

// False if the stream's tensor is missing.
inline bool stack_tensor(void* all, std::size_t stream, const void* own, std::int64_t bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  if (own == nullptr) return size == 0;
  std::memcpy(static_cast<unsigned char*>(all) + stream * size, own, size);
  return true;
}

// A null pointer is an output that is not wanted.
inline void unstack_tensor(const void* all, std::size_t stream, void* own, std::int64_t bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  if (own == nullptr) return;
  std::memcpy(own, static_cast<const unsigned char*>(all) + stream * size, size);
}

}  // namespace
}  // namespace nnc::kernels::generated

#endif  // NNC_SOFT_BACKEND_SUPPORT_STREAMS_H_
