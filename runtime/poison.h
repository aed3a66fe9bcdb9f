// Tells AddressSanitizer where tensors end, which it cannot see inside an arena or an aligned
// block. In other builds these do nothing.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef NNC_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace nnc {

#ifdef NNC_ADDRESS_SANITIZER
inline constexpr bool kPoisonsMemory = true;
inline void poison(const std::byte* start, std::int64_t size) {
  __asan_poison_memory_region(start, size);
}
inline void unpoison(const std::byte* start, std::int64_t size) {
  __asan_unpoison_memory_region(start, size);
}
#else
inline constexpr bool kPoisonsMemory = false;
inline void poison(const std::byte*, std::int64_t) {}
inline void unpoison(const std::byte*, std::int64_t) {}
#endif

// The bytes that are left unused after each tensor in the arena.
inline constexpr std::int64_t kRedZone = kPoisonsMemory ? 64 : 0;

}  // namespace nnc
