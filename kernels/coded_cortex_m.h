// Sums a panel of 8-bit codes along the depth, as the instructions of a Cortex-M want. The sums are
// those of the way that coded_ways.h picks there, from the row as that way stages it.
#ifndef NNC_KERNELS_CODED_CORTEX_M_H_
#define NNC_KERNELS_CODED_CORTEX_M_H_

#include "kernels/cortex_m.h"
#include "kernels/panel.h"

namespace nnc::kernels {
namespace {

// A run is this many rows of a panel.
constexpr Index kCodedRunWords = 4;

// Writes the four columns' sums over at least one run.
#if defined(NNC_SIMD_HELIUM) && defined(NNC_HELIUM)
constexpr bool kSumsCodedRuns = kPanelWidth == 4;

// The loads part the columns into q0 to q3, and the even and odd activations into q4 and q5.
NNC_ASSEMBLY void sum_coded_runs(const void* /*row*/, const std::uint32_t* /*codes*/,
                                 Index /*runs*/, void* /*sums*/) {
  __asm__(
      "  .syntax unified\n"
      "  push {r4, r6, r8, lr}\n"
      "  vpush {d8-d13}\n"
      "  dls lr, r2\n"
      "  .irp sum, r2, r4, r6, r8; mov \\sum, #0; .endr\n"
      "1:vld40.32 {q0, q1, q2, q3}, [r1]\n"
      "  vld41.32 {q0, q1, q2, q3}, [r1]\n"
      "  vld42.32 {q0, q1, q2, q3}, [r1]\n"
      "  vld43.32 {q0, q1, q2, q3}, [r1]!\n"
      "  vld20.16 {q4, q5}, [r0]\n"
      "  vld21.16 {q4, q5}, [r0]!\n"
      ".macro nnc_column sum, codes\n"
      "  vmovlb.u8 q6, \\codes\n"
      "  vmlava.s16 \\sum, q6, q4\n"
      "  vmovlt.u8 q6, \\codes\n"
      "  vmlava.s16 \\sum, q6, q5\n"
      ".endm\n"
      "  nnc_column r2, q0\n"
      "  nnc_column r4, q1\n"
      "  nnc_column r6, q2\n"
      "  nnc_column r8, q3\n"
      ".purgem nnc_column\n"
      "  le lr, 1b\n"
      "  stm r3, {r2, r4, r6, r8}\n"
      "  vpop {d8-d13}\n"
      "  pop {r4, r6, r8, pc}\n");
}

#elif defined(NNC_DSP) && NNC_LANES == 1
constexpr bool kSumsCodedRuns = kPanelWidth == 4;

// r3 and r12 hold a word's activations, r4 to r7 its codes, and r8 to r11 the sums.
NNC_ASSEMBLY void sum_coded_runs(const void* /*row*/, const std::uint32_t* /*codes*/,
                                 Index /*runs*/, void* /*sums*/) {
  __asm__(
      "  .syntax unified\n"
      "  push {r3-r11, lr}\n"
      "  .irp sum, r8, r9, r10, r11; mov \\sum, #0; .endr\n"
      ".macro nnc_column sum, codes\n"
      "  uxtb16 lr, \\codes\n"
      "  uxtb16 \\codes, \\codes, ror #8\n"
      "  smlad \\sum, r3, lr, \\sum\n"
      "  smlad \\sum, r12, \\codes, \\sum\n"
      ".endm\n"
      "1:.rept 4\n"
      "  ldm r1!, {r4-r7}\n"
      "  ldrd r3, r12, [r0], #8\n"
      "  nnc_column r8, r4\n"
      "  nnc_column r9, r5\n"
      "  nnc_column r10, r6\n"
      "  nnc_column r11, r7\n"
      "  .endr\n"
      ".purgem nnc_column\n"
      "  subs r2, #1\n"
      "  bne 1b\n"
      "  pop {r3}\n"
      "  stm r3, {r8-r11}\n"
      "  pop {r4-r11, pc}\n");
}

#else
constexpr bool kSumsCodedRuns = false;

inline void sum_coded_runs(const void*, const std::uint32_t*, Index, void*) {}
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_CORTEX_M_H_
