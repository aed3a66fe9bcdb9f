#include "tests/support/allocations.h"

#include <cstdlib>
#include <new>

namespace {
thread_local int allocations = 0;
}  // namespace

#if defined(NNC_ADDRESS_SANITIZER) || defined(NNC_THREAD_SANITIZER)
// A sanitizer has its own operator new, and calls this hook from it.
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) { ++allocations; }
#else
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(size > 0 ? size : 1);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

int nnc::test::count_allocations(const std::function<void()>& action) {
  const int before = allocations;
  action();
  return allocations - before;
}
