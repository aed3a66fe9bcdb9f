// Sums on the DSP extension of the Cortex-M4 and M7, which multiplies the 16-bit halves of words.
// Other machines get the same sums from plain C++.
#ifndef NNC_KERNELS_MICRO_DSP_H_
#define NNC_KERNELS_MICRO_DSP_H_

#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

using dsp::half_of;
using dsp::Halves;

// Four activations: the even and the odd bytes, or the first and the last two int16.
struct Quad {
  Halves first, second;
};

template <class Input>
NNC_INLINE Quad load_quad(const Input* from) {
  const std::uint32_t word = dsp::word_at(from);
  if constexpr (sizeof(Input) == 2) return {word, dsp::word_at(from + 2)};
  return {dsp::widen_bytes<Input, 0>(word), dsp::widen_bytes<Input, 1>(word)};
}

// Of one to three. The others are zero, and their memory is not touched.
template <class Input>
NNC_INLINE Quad load_partial_quad(const Input* from, Index count) {
  const auto at = [&](Index i) -> Halves {
    return i == 0 || i < count ? static_cast<std::uint16_t>(from[i]) : 0;
  };
  if constexpr (sizeof(Input) == 2) return {at(0) | at(1) << 16, at(2)};
  return {at(0) | at(2) << 16, at(1)};
}

// Adds one step to the sums of a pair of columns, and moves on to the next one's weights.
NNC_INLINE void add_step(std::int32_t& left, std::int32_t& right, Quad a, const std::int8_t*& w) {
#ifdef NNC_DSP
  std::uint32_t first, second, pair;
  __asm__(
      "ldrd %[first], %[second], [%[w]], #8\n\t"
      "sxtb16 %[pair], %[first]\n\t"
      "sxtb16 %[first], %[first], ror #8\n\t"
      "smlad %[left], %[a0], %[pair], %[left]\n\t"
      "smlad %[right], %[a0], %[first], %[right]\n\t"
      "sxtb16 %[pair], %[second]\n\t"
      "sxtb16 %[second], %[second], ror #8\n\t"
      "smlad %[left], %[a1], %[pair], %[left]\n\t"
      "smlad %[right], %[a1], %[second], %[right]"
      : [left] "+r"(left), [right] "+r"(right), [w] "+r"(w), [first] "=&r"(first),
        [second] "=&r"(second), [pair] "=&r"(pair)
      : [a0] "r"(a.first), [a1] "r"(a.second)
      : "memory");
#else
  const std::int32_t taps[] = {half_of<0>(a.first), half_of<1>(a.first), half_of<0>(a.second),
                               half_of<1>(a.second)};
  for (const std::int32_t tap : taps) {
    left = wrapping_sum(left, tap * *w++);
    right = wrapping_sum(right, tap * *w++);
  }
#endif
}

// Tiles of three widened rows times a pair of columns. Assembly loads the fields in this order.
struct DspTiles {
  Halves *rows, *rows_end;
  Index pair_bytes;
};

#ifdef NNC_DSP
// Twelve products take ten instructions. r0 and r1 walk the rows and the weights, r3 to r5 and r6
// and r7 hold them, and the six sums are in r8 to lr. The loop has four steps, and is entered at
// the one that leaves whole turns. The stack holds what a tile starts from, and then where it goes.
NNC_ASSEMBLY void sum_dsp_tiles(const DspTiles& /*tiles*/, const std::int8_t* /*weights*/,
                                const std::int32_t* /*starts*/, std::int32_t* /*sums*/) {
  __asm__(
      "  .syntax unified\n"
      "  push {r4-r11, lr}\n"
      "  ldm r0, {r0, r4, r6}\n"
      "  rsb r7, r6, #0\n"
      "  ubfx r7, r7, #3, #2\n"
      "  mov r8, #76\n"  // the bytes of a step
      "  adr.w r5, 2f + 1\n"
      "  mla r5, r7, r8, r5\n"
      "  push {r3, r4, r5}\n"
      "  ldrd r8, r9, [r2]\n"
      "  add r2, r1, r6\n"
      "  push {r1, r2, r8, r9}\n"
      "1:ldm sp, {r1, r2, r8, r9}\n"
      "  mov r10, r8\n"
      "  mov r11, r9\n"
      "  mov r12, r8\n"
      "  mov lr, r9\n"
      "  ldr pc, [sp, #24]\n"
      "2:.rept 8\n"
      "  ldr.w r7, [r1], #4\n"
      "  ldm.n r0!, {r3, r4, r5}\n"
      "  sxtb16 r6, r7\n"
      "  sxtb16 r7, r7, ror #8\n"
      "  smlad r8, r3, r6, r8\n"
      "  smlad r9, r3, r7, r9\n"
      "  smlad r10, r4, r6, r10\n"
      "  smlad r11, r4, r7, r11\n"
      "  smlad r12, r5, r6, r12\n"
      "  smlad lr, r5, r7, lr\n"
      "  .endr\n"
      "  cmp r1, r2\n"
      "  bne 2b\n"
      "  ldrd r3, r4, [sp, #16]\n"
      "  strd r8, r9, [r3], #16\n"
      "  strd r10, r11, [r3], #16\n"
      "  strd r12, lr, [r3], #16\n"
      "  str r3, [sp, #16]\n"
      "  cmp r0, r4\n"
      "  bne 1b\n"
      "  add sp, #28\n"
      "  pop {r4-r11, pc}\n");
}
#else
inline void sum_dsp_tiles(const DspTiles& tiles, const std::int8_t* weights,
                          const std::int32_t* starts, std::int32_t* sums) {
  const Index words = tiles.pair_bytes / kDspStep * kDspTileRows;
  for (const Halves* rows = tiles.rows; rows != tiles.rows_end; rows += words) {
    for (Index row = 0; row < kDspTileRows; ++row, sums += kMicroPanelWidth) {
      sums[0] = starts[0];
      sums[1] = starts[1];
      const std::int8_t* w = weights;
      for (Index at = row; at < words; at += 2 * kDspTileRows) {
        add_step(sums[0], sums[1], {rows[at], rows[at + kDspTileRows]}, w);
      }
    }
  }
}
#endif

// Rows are widened to int16 once, three side by side, and every panel reads them. A single row
// that is left over, as in a dense layer, is read where it lies.
template <class Activations>
class DspProducts {
 public:
  using Input = Activations;
  using Weight = std::int8_t;
  using Block = MicroBlock<Input, Weight>;
  static constexpr Index kColumns = kMicroPanelWidth;

  NNC_INLINE DspProducts(const MicroWindow& window, void* staged, Index panel_step)
      : window_(window), tiles_{static_cast<Halves*>(staged), nullptr, panel_step / 2} {}

  NNC_INLINE void stage(const Input** rows, Index count) {
    tiles_.rows_end = tiles_.rows;
    for (tiled_ = 0; count - tiled_ > 1; tiled_ += kDspTileRows) {
      const Input* const* three = rows + tiled_;
      widen(three[0], three[1], three[count - tiled_ > 2 ? 2 : 1]);
    }
  }

  NNC_INLINE void sum(const Block& block) const {
    if (tiled_ > 0) {
      sum_dsp_tiles(tiles_, block.weights, block.starts, block.sums);
      sum_dsp_tiles(tiles_, block.weights + tiles_.pair_bytes, block.starts + 2, block.sums + 2);
    }
    if (tiled_ >= block.count) return;
    if (window_.runs() > 1) return sum_runs(block);
    sum_run(block.rows[tiled_], block.weights, block.starts, block.sums + tiled_ * kColumns);
  }

 private:
  NNC_NOINLINE void widen(const Input* a, const Input* b, const Input* c) {
    Halves* to = tiles_.rows_end;
    const auto put = [&](Quad first, Quad second, Quad third) {
      to[0] = first.first, to[1] = second.first, to[2] = third.first;
      to[3] = first.second, to[4] = second.second, to[5] = third.second;
      to += 2 * kDspTileRows;
    };
    const Index rest = window_.run() & (kDspStep - 1), whole = window_.run() - rest;
    window_.for_each_run([&](Index at) {
      for (const Index end = at + whole; at != end; at += kDspStep) {
        put(load_quad(a + at), load_quad(b + at), load_quad(c + at));
      }
      if (rest == 0) return;
      put(load_partial_quad(a + at, rest), load_partial_quad(b + at, rest),
          load_partial_quad(c + at, rest));
    });
    tiles_.rows_end = to;
  }

  NNC_NOINLINE void sum_runs(const Block& block) const {
    std::int32_t* sums = block.sums + tiled_ * kColumns;
    const std::int32_t* starts = block.starts;
    const Weight* weights = block.weights;
    window_.for_each_run([&](Index at) {
      weights = sum_run(block.rows[tiled_] + at, weights, starts, sums);
      starts = sums;
    });
  }

  // Returns the next run's weights.
  NNC_NOINLINE const Weight* sum_run(const Input* a, const Weight* low, const std::int32_t* starts,
                                     std::int32_t* sums) const {
    constexpr Index kUnrolled = 4;
    std::int32_t s0 = starts[0], s1 = starts[1], s2 = starts[2], s3 = starts[3];
    const Weight* high = low + tiles_.pair_bytes;
    const auto add = [&](Quad quad) {
      add_step(s0, s1, quad, low);
      add_step(s2, s3, quad, high);
    };
    for (const Input* end = a + (window_.run() & -kUnrolled * kDspStep); a != end;
         a += kUnrolled * kDspStep) {
      NNC_UNROLL
      for (Index step = 0; step < kUnrolled; ++step) add(load_quad(a + step * kDspStep));
    }
    for (Index left = window_.run() & (kUnrolled * kDspStep - 1); left > 0;
         left -= kDspStep, a += kDspStep) {
      add(left >= kDspStep ? load_quad(a) : load_partial_quad(a, left));
    }
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
    return low;
  }

  const MicroWindow& window_;
  DspTiles tiles_;
  Index tiled_ = 0;  // rows, with any that only fills a tile
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_DSP_H_
