// Finds the widest of the instruction sets that `nnc compile --dispatch` builds a model for.
#ifndef NNC_SOFT_BACKEND_SUPPORT_DISPATCH_H_
#define NNC_SOFT_BACKEND_SUPPORT_DISPATCH_H_

#include <cstdint>

// Elsewhere there is one build, for the compiler's flags.
#if defined(__x86_64__) && defined(__SSE2__)
#define NNC_DISPATCHES
#endif

namespace nnc::dispatch {
namespace {

// The values of each model's InstructionSet.
enum class Set { baseline, avx2, avx512 };

#ifdef NNC_DISPATCHES
struct Registers {
  std::uint32_t a, b, c, d;
};

inline Registers cpuid(std::uint32_t leaf) {
  Registers r{};
  __asm__("cpuid" : "=a"(r.a), "=b"(r.b), "=c"(r.c), "=d"(r.d) : "0"(leaf), "2"(0));
  return r;
}

// The kinds of register that the system saves. It faults unless the system has enabled it.
inline std::uint32_t saved_registers() {
  std::uint32_t low = 0, high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

template <int... kBits>
constexpr bool has_bits(std::uint32_t word) {
  return ((word >> kBits & 1) && ...);
}

// It reads and writes no global, so it is as good during static initialization as after it.
inline Set widest() {
  constexpr std::uint32_t kFeatures = 1, kExtendedFeatures = 7;
  if (cpuid(0).a < kExtendedFeatures) return Set::baseline;
  // SSE3, SSSE3, FMA, SSE4.1, SSE4.2, POPCNT, OSXSAVE, AVX and F16C
  if (!has_bits<0, 9, 12, 19, 20, 23, 27, 28, 29>(cpuid(kFeatures).c)) return Set::baseline;
  const std::uint32_t extended = cpuid(kExtendedFeatures).b, saved = saved_registers();
  // AVX2, with XMM and YMM saved
  if (!has_bits<5>(extended) || !has_bits<1, 2>(saved)) return Set::baseline;
  // AVX-512 F, DQ, BW and VL, with the masks and all of ZMM saved
  return has_bits<16, 17, 30, 31>(extended) && has_bits<5, 6, 7>(saved) ? Set::avx512 : Set::avx2;
}
#else
inline Set widest() { return Set::baseline; }
#endif

}  // namespace
}  // namespace nnc::dispatch

#endif  // NNC_SOFT_BACKEND_SUPPORT_DISPATCH_H_
