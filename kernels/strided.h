// The innermost loop of every copy that goes element by element.
#ifndef NNC_KERNELS_STRIDED_H_
#define NNC_KERNELS_STRIDED_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
[[maybe_unused]] constexpr bool kIsMicrocontroller = true;
#else
[[maybe_unused]] constexpr bool kIsMicrocontroller = false;
#endif

// Steps are in elements.
template <int kSize>
inline void copy_strided(void* to, Index to_step, const void* from, Index from_step, Index count) {
  auto* target = static_cast<char*>(to);
  auto* source = static_cast<const char*>(from);
#if defined(__ARM_FEATURE_MVE)
  if constexpr (kSize == 4) {
    using Words = std::int32_t __attribute__((vector_size(16)));
    constexpr Words kLane = {0, 1, 2, 3};
    Words moved;
    __asm__ volatile(
        "wlstp.32 lr, %[count], 2f\n"
        "1: vldrw.u32 %q[moved], [%[source], %q[from], uxtw #2]\n"
        "add %[source], %[source], %[from_step], lsl #4\n"
        "vstrw.32 %q[moved], [%[target], %q[to], uxtw #2]\n"
        "add %[target], %[target], %[to_step], lsl #4\n"
        "letp lr, 1b\n"
        "2:"
        : [moved] "=&w"(moved), [source] "+&r"(source), [target] "+&r"(target)
        : [count] "r"(count), [from_step] "r"(from_step), [to_step] "r"(to_step),
          [from] "w"(kLane * from_step), [to] "w"(kLane * to_step)
        : "lr", "memory");
    return;
  }
#endif
  const auto move = [&](Index i) {
    char element[kSize];
    __builtin_memcpy(element, source + i * from_step * kSize, kSize);
    __builtin_memcpy(target + i * to_step * kSize, element, kSize);
  };
  constexpr Index kUnrolled = 4, kWorthUnrolling = kIsMicrocontroller ? kUnrolled : 16;
  for (const bool unrolls = count >= kWorthUnrolling; unrolls && count >= kUnrolled;
       count -= kUnrolled) {
    move(0), move(1), move(2), move(3);
    source += kUnrolled * from_step * kSize;
    target += kUnrolled * to_step * kSize;
  }
  for (Index i = 0; i < count; ++i) move(i);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_STRIDED_H_
