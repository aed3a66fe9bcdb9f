// Depthwise sums on microcontrollers. Each column has activations of its own, which lie side by
// side, and the window has two loops.
#ifndef NNC_KERNELS_MICRO_DEPTHWISE_H_
#define NNC_KERNELS_MICRO_DEPTHWISE_H_

#include "kernels/micro_dsp.h"

namespace nnc::kernels {
namespace {

#ifdef NNC_HELIUM
// The even channels are summed in q0 and the odd ones in q1. The window's fields are in r2 to r7.
#define NNC_HELIUM_CHANNELS(load, element_shift) \
  __asm__(                                       \
      "  .syntax unified\n"                      \
      "  push {r4-r11, lr}\n"                    \
      "  vpush {d8, d9}\n"                       \
      "  ldm r1, {r2-r7}\n"                      \
      "  ldm r0, {r8-r12, lr}\n"                 \
      "  mov r5, lr\n"                           \
      "  mls r6, r4, r7, r6\n"                   \
      "1:ldr r0, [r8], #4\n"                     \
      "  add r0, r0, r5" element_shift           \
      "\n"                                       \
      "  mov r1, r9\n"                           \
      "  mov r2, r3\n"                           \
      "  vld20.32 {q0, q1}, [r10]\n"             \
      "  vld21.32 {q0, q1}, [r10]\n"             \
      "2:dls lr, r4\n"                           \
      "3:" load                                  \
      " q2, [r0]\n"                              \
      "  add r0, r0, r7" element_shift           \
      "\n"                                       \
      "  vldrh.16 q3, [r1], #16\n"               \
      "  vmullb.s16 q4, q2, q3\n"                \
      "  vadd.i32 q0, q0, q4\n"                  \
      "  vmullt.s16 q4, q2, q3\n"                \
      "  vadd.i32 q1, q1, q4\n"                  \
      "  le lr, 3b\n"                            \
      "  add r0, r0, r6" element_shift           \
      "\n"                                       \
      "  subs r2, #1\n"                          \
      "  bne 2b\n"                               \
      "  vst20.32 {q0, q1}, [r11]\n"             \
      "  vst21.32 {q0, q1}, [r11]!\n"            \
      "  subs r12, #1\n"                         \
      "  bne 1b\n"                               \
      "  vpop {d8, d9}\n"                        \
      "  pop {r4-r11, pc}\n")

NNC_ASSEMBLY void sum_channels(const MicroBlock<std::int8_t, std::int16_t>&, const MicroWindow&) {
  NNC_HELIUM_CHANNELS("vldrb.s16", "");
}

NNC_ASSEMBLY void sum_channels(const MicroBlock<std::uint8_t, std::int16_t>&, const MicroWindow&) {
  NNC_HELIUM_CHANNELS("vldrb.u16", "");
}

NNC_ASSEMBLY void sum_channels(const MicroBlock<std::int16_t, std::int16_t>&, const MicroWindow&) {
  NNC_HELIUM_CHANNELS("vldrh.16", ", lsl #1");
}
#undef NNC_HELIUM_CHANNELS
#else

struct FourSums {
  std::int32_t s0, s1, s2, s3;
};

template <class Input>
NNC_INLINE void add_tap(FourSums& sums, const Input* from, const std::int16_t*& w) {
  const Quad a = load_quad(from);
#ifdef NNC_DSP
  // The two middle channels swap places in the halves of bytes.
#define NNC_DSP_TAP(add_s1, add_s2)                                                     \
  __asm__ volatile(                                                                     \
      "ldrd %[low], %[high], [%[w]], #16\n\t"                                           \
      "smlabb %[s0], %[a0], %[low], %[s0]\n\t" add_s1 ", %[low], %[s1]\n\t" add_s2      \
      ", %[high], %[s2]\n\t"                                                            \
      "smlatt %[s3], %[a1], %[high], %[s3]"                                             \
      : [s0] "+r"(sums.s0), [s1] "+r"(sums.s1), [s2] "+r"(sums.s2), [s3] "+r"(sums.s3), \
        [w] "+r"(w), [low] "=&r"(low), [high] "=&r"(high)                               \
      : [a0] "r"(a.first), [a1] "r"(a.second)                                           \
      : "memory")
  Halves low, high;
  if constexpr (sizeof(Input) == 1) NNC_DSP_TAP("smlabt %[s1], %[a1]", "smlatb %[s2], %[a0]");
  if constexpr (sizeof(Input) == 2) NNC_DSP_TAP("smlatt %[s1], %[a0]", "smlabb %[s2], %[a1]");
#undef NNC_DSP_TAP
#else
  const std::int32_t inner = half_of<1>(a.first), outer = half_of<0>(a.second);
  sums.s0 = wrapping_sum(sums.s0, half_of<0>(a.first) * w[0]);
  sums.s1 = wrapping_sum(sums.s1, (sizeof(Input) == 1 ? outer : inner) * w[1]);
  sums.s2 = wrapping_sum(sums.s2, (sizeof(Input) == 1 ? inner : outer) * w[2]);
  sums.s3 = wrapping_sum(sums.s3, half_of<1>(a.second) * w[3]);
  w += kMicroChannels;
#endif
}

template <class Input>
NNC_NOINLINE void sum_four(const MicroBlock<Input, std::int16_t>& block, const MicroWindow& window,
                           Index first) {
  const Index line_step = window.strides[1], tap_step = window.strides[2];
  for (Index row = 0; row < block.count; ++row) {
    const std::int32_t* starts = block.starts + first;
    FourSums sums{starts[0], starts[1], starts[2], starts[3]};
    const std::int16_t* w = block.weights + first;
    const Input* line = block.rows[row] + block.column + first;
    for (Index lines = window.extents[1]; lines > 0; --lines, line += line_step) {
      const Input* tap = line;
      for (Index taps = window.run(); taps > 0; --taps, tap += tap_step) add_tap(sums, tap, w);
    }
    std::int32_t* to = block.sums + row * kMicroChannels + first;
    to[0] = sums.s0, to[1] = sums.s1, to[2] = sums.s2, to[3] = sums.s3;
  }
}

#ifdef NNC_DSP
// The same for three by three bytes. r0 walks the lines, r1 and r3 are the steps between taps and
// lines, and the sums are in r8 to r11. The stack holds the starts, the column and the rows' end.
#define NNC_DSP_SQUARE(widen)                                      \
  __asm__(                                                         \
      "  .syntax unified\n"                                        \
      "  push {r4-r11, lr}\n"                                      \
      "  ldrd r3, r1, [r1, #16]\n"                                 \
      "  ldm r0, {r4-r9}\n"                                        \
      "  add r5, r5, r2, lsl #1\n"                                 \
      "  add r6, r6, r2, lsl #2\n"                                 \
      "  add r7, r7, r2, lsl #2\n"                                 \
      "  add r10, r4, r8, lsl #2\n"                                \
      "  add r9, r9, r2\n"                                         \
      "  push {r6, r9, r10}\n"                                     \
      "1:ldr r0, [r4], #4\n"                                       \
      "  ldrd r2, r6, [sp]\n"                                      \
      "  ldm r2, {r8-r11}\n"                                       \
      "  .irp line, 0, 1, 2\n"                                     \
      "  .if \\line == 0; add r0, r6; .else; add r0, r3; .endif\n" \
      "  .irp tap, 0, 1, 2\n"                                      \
      "  .if \\tap == 0; ldr r6, [r0]\n"                           \
      "  .else; ldr r6, [r0, r1, lsl #\\tap - 1]; .endif\n"        \
      "  ldrd r12, lr, [r5, #(\\line * 3 + \\tap) * 16]\n"         \
      "  " widen                                                   \
      " r2, r6\n"                                                  \
      "  " widen                                                   \
      " r6, r6, ror #8\n"                                          \
      "  smlabb r8, r2, r12, r8\n"                                 \
      "  smlabt r9, r6, r12, r9\n"                                 \
      "  smlatb r10, r2, lr, r10\n"                                \
      "  smlatt r11, r6, lr, r11\n"                                \
      "  .endr\n"                                                  \
      "  .endr\n"                                                  \
      "  stm r7, {r8-r11}\n"                                       \
      "  add r7, #32\n"                                            \
      "  ldr r2, [sp, #8]\n"                                       \
      "  cmp r4, r2\n"                                             \
      "  bne 1b\n"                                                 \
      "  add sp, #12\n"                                            \
      "  pop {r4-r11, pc}\n")

NNC_ASSEMBLY void sum_four_squares(const MicroBlock<std::int8_t, std::int16_t>&, const MicroWindow&,
                                   Index /*first*/) {
  NNC_DSP_SQUARE("sxtb16");
}

NNC_ASSEMBLY void sum_four_squares(const MicroBlock<std::uint8_t, std::int16_t>&,
                                   const MicroWindow&, Index /*first*/) {
  NNC_DSP_SQUARE("uxtb16");
}
#undef NNC_DSP_SQUARE
#endif

template <class Input>
NNC_INLINE void sum_channels(const MicroBlock<Input, std::int16_t>& block,
                             const MicroWindow& window) {
#ifdef NNC_DSP
  if constexpr (sizeof(Input) == 1) {
    if (window.extents[1] == 3 && window.extents[2] == 3) {
      sum_four_squares(block, window, 0);
      return sum_four_squares(block, window, kDspStep);
    }
  }
#endif
  sum_four(block, window, 0);
  sum_four(block, window, kDspStep);
}
#endif

// With one weight for all taps, as in pooling.
template <class Input>
NNC_NOINLINE void sum_channels_alike(const MicroBlock<Input, std::int16_t>& block,
                                     const MicroWindow& window) {
  const Index taps = window.run(), tap_step = window.strides[2];
  for (Index row = 0; row < block.count; ++row) {
    std::uint32_t sums[kMicroChannels] = {};
    window.for_each_run([&](Index at) {
      const Input* tap = block.rows[row] + block.column + at;
      for (Index left = taps; left > 0; --left, tap += tap_step) {
        NNC_UNROLL
        for (Index i = 0; i < kMicroChannels; ++i) sums[i] += tap[i];
      }
    });
    NNC_UNROLL
    for (Index i = 0; i < kMicroChannels; ++i) {
      const auto product = static_cast<std::int32_t>(sums[i] * block.weights[0]);
      block.sums[row * kMicroChannels + i] = wrapping_sum(block.starts[i], product);
    }
  }
}

// It reads the activations of whole panels, so up to kMicroChannels - 1 past a window.
template <class Activations>
class ChannelProducts {
 public:
  using Input = Activations;
  using Weight = std::int16_t;
  static constexpr Index kColumns = kMicroChannels;

  NNC_INLINE ChannelProducts(const MicroWindow& window, void* /*staged*/, Index panel_step)
      : window_(window), are_alike_(panel_step == 0) {}

  static NNC_INLINE void stage(const Input** /*rows*/, Index /*count*/) {}

  NNC_INLINE void sum(const MicroBlock<Input, Weight>& block) const {
    are_alike_ ? sum_channels_alike(block, window_) : sum_channels(block, window_);
  }

 private:
  const MicroWindow& window_;
  const bool are_alike_;
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_DEPTHWISE_H_
