// Sums on the DSP extension of the Cortex-M4 and M7, which multiplies the 16-bit halves of words.
// Other machines get the same sums from plain C++.
#ifndef NNC_KERNELS_MICRO_DSP_H_
#define NNC_KERNELS_MICRO_DSP_H_

#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

using Halves = std::uint32_t;  // two int16

template <int kHalf>
NNC_INLINE std::int32_t half_of(Halves pair) {
  return static_cast<std::int16_t>(pair >> (16 * kHalf));
}

NNC_INLINE std::uint32_t word_at(const void* from) {
  std::uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return word;
}

// Bytes 0 and 2, or 1 and 3. GCC does not fold the rotation into its intrinsic.
template <class Byte, int kParity>
NNC_INLINE Halves widen_bytes(std::uint32_t word) {
#ifdef NNC_DSP
  Halves pair;
  if constexpr (static_cast<Byte>(-1) < 0) {
    __asm__("sxtb16 %0, %1, ror %2" : "=r"(pair) : "r"(word), "n"(8 * kParity));
  } else {
    __asm__("uxtb16 %0, %1, ror %2" : "=r"(pair) : "r"(word), "n"(8 * kParity));
  }
  return pair;
#else
  const auto half = [&](int byte) -> Halves {
    return static_cast<std::uint16_t>(static_cast<Byte>(word >> (8 * byte)));
  };
  return half(kParity) | half(2 + kParity) << 16;
#endif
}

// Four activations: the even and the odd bytes, or the first and the last two int16.
struct Quad {
  Halves first, second;
};

template <class Input>
NNC_INLINE Quad load_quad(const Input* from) {
  const std::uint32_t word = word_at(from);
  if constexpr (sizeof(Input) == 2) return {word, word_at(from + 2)};
  return {widen_bytes<Input, 0>(word), widen_bytes<Input, 1>(word)};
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
  const std::int8_t *weights, *weights_end;
  std::int32_t starts[2];
  std::int32_t* sums;
  const Halves* rows_end;
};

#ifdef NNC_DSP
// Twelve products take ten instructions. r0 and r1 walk the rows and the weights, r3 to r5 and r6
// and r7 hold them, and the six sums are in r8 to lr. An odd count of steps enters the loop
// halfway.
NNC_ASSEMBLY void sum_dsp_tiles(const Halves* /*rows*/, const DspTiles& /*tiles*/) {
#define NNC_DSP_STEP           \
  ".rept 2\n"                  \
  "  ldr r7, [r1], #4\n"       \
  "  ldm r0!, {r3, r4, r5}\n"  \
  "  sxtb16 r6, r7\n"          \
  "  sxtb16 r7, r7, ror #8\n"  \
  "  smlad r8, r3, r6, r8\n"   \
  "  smlad r9, r3, r7, r9\n"   \
  "  smlad r10, r4, r6, r10\n" \
  "  smlad r11, r4, r7, r11\n" \
  "  smlad r12, r5, r6, r12\n" \
  "  smlad lr, r5, r7, lr\n"   \
  ".endr\n"
  __asm__(
      "  .syntax unified\n"
      "  push {r4-r11, lr}\n"
      "  ldm r1, {r2-r7}\n"
      "  push {r2-r7}\n"
      "1:ldm sp, {r1, r2, r8, r9}\n"
      "  mov r10, r8\n"
      "  mov r11, r9\n"
      "  mov r12, r8\n"
      "  mov lr, r9\n"
      "  subs r3, r2, r1\n"
      "  lsls r3, r3, #29\n"
      "  bcs 3f\n"
      "2:" NNC_DSP_STEP "3:" NNC_DSP_STEP
      "  cmp r1, r2\n"
      "  bne 2b\n"
      "  ldrd r3, r4, [sp, #16]\n"
      "  strd r8, r9, [r3], #16\n"
      "  strd r10, r11, [r3], #16\n"
      "  strd r12, lr, [r3], #16\n"
      "  str r3, [sp, #16]\n"
      "  cmp r0, r4\n"
      "  bne 1b\n"
      "  add sp, #24\n"
      "  pop {r4-r11, pc}\n");
#undef NNC_DSP_STEP
}
#else
inline void sum_dsp_tiles(const Halves* rows, const DspTiles& tiles) {
  const Index words = (tiles.weights_end - tiles.weights) / kDspStep * kDspTileRows;
  for (std::int32_t* sums = tiles.sums; rows != tiles.rows_end; rows += words) {
    for (Index row = 0; row < kDspTileRows; ++row, sums += kMicroPanelWidth) {
      sums[0] = tiles.starts[0];
      sums[1] = tiles.starts[1];
      const Halves* a = rows + row;
      for (const std::int8_t* w = tiles.weights; w != tiles.weights_end; a += 2 * kDspTileRows) {
        add_step(sums[0], sums[1], {a[0], a[kDspTileRows]}, w);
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
      : window_(window), staged_(static_cast<Halves*>(staged)), pair_bytes_(panel_step / 2) {}

  NNC_INLINE void stage(const Input** rows, Index count) {
    staged_end_ = staged_;
    for (tiled_ = 0; count - tiled_ > 1; tiled_ += kDspTileRows) {
      const Input* const* three = rows + tiled_;
      staged_end_ = widen(three[0], three[1], three[count - tiled_ > 2 ? 2 : 1], staged_end_);
    }
  }

  NNC_INLINE void sum(const Block& block) const {
    for (Index column = 0; column < kColumns && tiled_ > 0; column += 2) {
      const Weight* weights = block.weights + column / 2 * pair_bytes_;
      sum_dsp_tiles(staged_, {weights,
                              weights + pair_bytes_,
                              {block.starts[column], block.starts[column + 1]},
                              block.sums + column,
                              staged_end_});
    }
    if (tiled_ < block.count) sum_last_row(block);
  }

 private:
  NNC_NOINLINE Halves* widen(const Input* a, const Input* b, const Input* c, Halves* to) const {
    const auto put = [&](Index row, Quad quad) {
      to[row] = quad.first;
      to[kDspTileRows + row] = quad.second;
    };
    const Index rest = window_.run() & (kDspStep - 1), whole = window_.run() - rest;
    window_.for_each_run([&](Index at) {
      for (const Index end = at + whole; at != end; at += kDspStep, to += 2 * kDspTileRows) {
        put(0, load_quad(a + at));
        put(1, load_quad(b + at));
        put(2, load_quad(c + at));
      }
      if (rest == 0) return;
      put(0, load_partial_quad(a + at, rest));
      put(1, load_partial_quad(b + at, rest));
      put(2, load_partial_quad(c + at, rest));
      to += 2 * kDspTileRows;
    });
    return to;
  }

  NNC_INLINE void sum_last_row(const Block& block) const {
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
    std::int32_t s0 = starts[0], s1 = starts[1], s2 = starts[2], s3 = starts[3];
    const Weight* high = low + pair_bytes_;
    const auto add = [&](Quad quad) {
      add_step(s0, s1, quad, low);
      add_step(s2, s3, quad, high);
    };
    for (const Input* end = a + (window_.run() & -2 * kDspStep); a != end; a += 2 * kDspStep) {
      add(load_quad(a));
      add(load_quad(a + kDspStep));
    }
    if (window_.run() & kDspStep) {
      add(load_quad(a));
      a += kDspStep;
    }
    if (const Index rest = window_.run() & (kDspStep - 1)) add(load_partial_quad(a, rest));
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
    return low;
  }

  const MicroWindow& window_;
  Halves* const staged_;
  const Index pair_bytes_;
  Halves* staged_end_ = nullptr;
  Index tiled_ = 0;  // rows, with any that only fills a tile
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_DSP_H_
