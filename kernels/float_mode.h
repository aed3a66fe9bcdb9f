// Keeps a run's time flat when a decaying state reaches the denormal numbers, which many processors
// handle a hundred times more slowly.
#ifndef NNC_KERNELS_FLOAT_MODE_H_
#define NNC_KERNELS_FLOAT_MODE_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// While it lives, says whether a result below the smallest normal number is zero, whatever mode a
// program linked with -ffast-math has set. The caller's mode then returns.
class FlushToZero {
 public:
  explicit FlushToZero(bool on) : saved_(read()) {
    write((saved_ & ~kSubnormalBits) | (on ? kFlushBit : 0), /*restores=*/false);
  }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() { write(saved_, /*restores=*/true); }

  static bool is_on() { return (read() & kFlushBit) != 0; }

 private:
#if defined(__SSE__)
  using Mode = std::uint32_t;
  static constexpr Mode kFlushBit = 1U << 15;
  static constexpr Mode kSubnormalBits = kFlushBit | 1U << 6;  // which reads operands as zero
  static Mode read() { return __builtin_ia32_stmxcsr(); }
  // AMD's processors predict what each of these instructions loads by a hash of its address, and
  // lose 40 ns a run where the two collide. Side by side in one block, they do not.
  __attribute__((noinline, aligned(64))) static void write(Mode mode, bool restores) {
    if (restores) {
      __asm__ volatile("ldmxcsr %0 # the old mode" : : "m"(mode) : "memory");
    } else {
      __asm__ volatile("ldmxcsr %0 # the new mode" : : "m"(mode) : "memory");
    }
  }
#elif defined(__aarch64__)
  using Mode = std::uint64_t;
  static constexpr Mode kFlushBit = 1U << 24, kSubnormalBits = kFlushBit;
  static Mode read() {
    Mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Mode mode, bool) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  using Mode = int;
  static constexpr Mode kFlushBit = 0, kSubnormalBits = 0;
  static Mode read() { return 0; }
  static void write(Mode, bool) {}
#endif

  Mode saved_;
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FLOAT_MODE_H_
