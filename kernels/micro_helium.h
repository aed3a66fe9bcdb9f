// Sums on Helium, the vectors of the Cortex-M55. Its loops predicate their own tails, which GCC
// cannot be made to emit. Other machines get the same sums from plain C++.
#ifndef NNC_KERNELS_MICRO_HELIUM_H_
#define NNC_KERNELS_MICRO_HELIUM_H_

#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

#ifdef NNC_HELIUM
// Loads and products alternate, so that they overlap. A sum must be in an even register, and the
// address of a widening load in a low one.
#define NNC_HELIUM_ROWS(bits, load_row, load_weights) \
  __asm__(                                            \
      "  .syntax unified\n"                           \
      "  push {r4-r11, lr}\n"                         \
      "  ldm r0, {r3, r5, r7, r8, r9}\n"              \
      "  mov r11, r3\n"                               \
      "1:ldr r10, [r11], #4\n"                        \
      "  mov r3, r5\n"                                \
      "  ldm r7, {r0, r2, r4, r6}\n"                  \
      "  dlstp." bits                                 \
      " lr, r1\n"                                     \
      "2:" load_row                                   \
      "\n"                                            \
      ".irp sum, r0, r2, r4, r6\n" load_weights       \
      "\n"                                            \
      "  vmlava.s" bits                               \
      " \\sum, q0, q1\n"                              \
      ".endr\n"                                       \
      "  letp lr, 2b\n"                               \
      "  stm r8!, {r0, r2, r4, r6}\n"                 \
      "  subs r9, #1\n"                               \
      "  bne 1b\n"                                    \
      "  pop {r4-r11, pc}\n")

NNC_ASSEMBLY void sum_helium_rows(const MicroBlock<std::int8_t, std::int8_t>&, Index /*depth*/) {
  NNC_HELIUM_ROWS("8", "vldrb.8 q0, [r10], #16", "vldrb.8 q1, [r3], #16");
}

NNC_ASSEMBLY void sum_helium_rows(const MicroBlock<std::uint8_t, std::int8_t>&, Index /*depth*/) {
  __asm__("vmov.i8 q2, #128");
  NNC_HELIUM_ROWS("8", "vldrb.8 q0, [r10], #16\n veor q0, q0, q2", "vldrb.8 q1, [r3], #16");
}

NNC_ASSEMBLY void sum_helium_rows(const MicroBlock<std::int16_t, std::int8_t>&, Index /*depth*/) {
  NNC_HELIUM_ROWS("16", "vldrh.16 q0, [r10], #16", "vldrb.s16 q1, [r3], #8");
}
#undef NNC_HELIUM_ROWS

NNC_INLINE void copy_run(const void* from, void* to, Index bytes) {
  helium::Words moved;
  __asm__ volatile(
      "dlstp.8 lr, %[bytes]\n"
      "1:\tvldrb.8 %q[moved], [%[from]], #16\n\t"
      "vstrb.8 %q[moved], [%[to]], #16\n\t"
      "letp lr, 1b"
      : [from] "+&r"(from), [to] "+&r"(to), [moved] "=&w"(moved)
      : [bytes] "r"(bytes)
      : "lr", "memory");
}
#else
template <class Input>
void sum_helium_rows(const MicroBlock<Input, std::int8_t>& block, Index depth) {
  constexpr Index kTaps = kHeliumBytes / sizeof(Input);
  constexpr int kZero = static_cast<Input>(-1) < 0 ? 0 : -INT8_MIN;
  for (Index i = 0; i < block.count * kMicroPanelWidth; ++i) {
    const Index row = i / kMicroPanelWidth, column = i % kMicroPanelWidth;
    std::int32_t sum = block.starts[column];
    for (Index k = 0; k < depth; ++k) {
      const Index at = (k / kTaps * kMicroPanelWidth + column) * kTaps + k % kTaps;
      sum = wrapping_sum(sum, (block.rows[row][k] - kZero) * block.weights[at]);
    }
    block.sums[i] = sum;
  }
}

NNC_INLINE void copy_run(const void* from, void* to, Index bytes) {
  __builtin_memcpy(to, from, bytes);
}
#endif

// A window that is one run is read where it lies, and others are gathered into one. Unsigned bytes
// count as 128 less.
template <class Activations>
class HeliumProducts {
 public:
  using Input = Activations;
  using Weight = std::int8_t;
  static constexpr Index kColumns = kMicroPanelWidth;

  NNC_INLINE HeliumProducts(const MicroWindow& window, void* staged, Index /*panel_step*/)
      : window_(window),
        staged_(static_cast<Input*>(staged)),
        depth_(window.runs() * window.run()) {}

  NNC_INLINE void stage(const Input** rows, Index count) const {
    if (staged_) gather(rows, count);
  }

  NNC_INLINE void sum(const MicroBlock<Input, Weight>& block) const {
    sum_helium_rows(block, depth_);
  }

 private:
  NNC_NOINLINE void gather(const Input** rows, Index count) const {
    const Index run = window_.run(), depth = depth_;
    Input* column = staged_;
    window_.for_each_run([&](Index at) {
      Input* to = column;
      for (Index row = 0; row < count; ++row, to += depth) {
        copy_run(rows[row] + at, to, run * sizeof(Input));
      }
      column += run;
    });
    for (Index row = 0; row < count; ++row) rows[row] = staged_ + row * depth;
  }

  const MicroWindow& window_;
  Input* const staged_;
  const Index depth_;
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_HELIUM_H_
