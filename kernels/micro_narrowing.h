// Narrows a block of sums in fixed point, to the bits that integer_epilogue.h gives. Each core has
// a quick way for the usual multipliers and bounds, and other columns go one at a time.
#ifndef NNC_KERNELS_MICRO_NARROWING_H_
#define NNC_KERNELS_MICRO_NARROWING_H_

#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

template <class Out, class Rescale>
NNC_INLINE void narrow_column_by(const BlockResults& block, Index column, Rescale rescale) {
  const Narrowing& to = block.how.narrowing;
  const auto zero = static_cast<std::int32_t>(to.zero);
  const auto low = static_cast<std::int32_t>(to.low), high = static_cast<std::int32_t>(to.high);
  Out* out = static_cast<Out*>(block.out) + block.column + column;
  const std::int32_t* sum = block.sums + column;
  const Index *place = block.places, *end = place + block.rows, width = block.width;
  for (; place != end; ++place, sum += width) {
    out[*place] = static_cast<Out>(clamped(wrapping_sum(rescale(*sum), zero), low, high));
  }
}

template <class Out>
NNC_NOINLINE void narrow_columns(const BlockResults& block, Index first, Index end) {
  const auto rounding = static_cast<Rounding>(block.how.narrowing.rounding);
  for (Index column = first; column < end; ++column) {
    with_rescaler(block.how.mantissas[block.multiplier + column],
                  block.shifts[block.multiplier + column], rounding,
                  [&](auto rescale) { narrow_column_by<Out>(block, column, rescale); });
  }
}

template <class Out>
void narrow_any(const BlockResults& block) {
  narrow_columns<Out>(block, 0, block.columns);
}

#ifdef NNC_HELIUM

// Four columns at a time. A sum that saturates on its way left is beyond any result's bounds.
template <Index kWidth, class Out, Rounding kRounding, bool kMindsNegatives>
void narrow_quickly(const BlockResults& block) {
  using namespace helium;  // NOLINT(google-build-using-namespace)
  const Narrowing& to = block.how.narrowing;
  const Words low = repeat(to.low - to.zero), high = repeat(to.high - to.zero);
  const Index zero = to.zero, multiplier = block.multiplier, whole = block.columns & -kWords;
  for (Index first = 0; first < whole; first += kWords) {
    Out* out = static_cast<Out*>(block.out) + block.column + first;
    const std::int32_t* sums = block.sums + first;
    const Words mantissas = load(block.how.mantissas + multiplier + first);
    const Words shifts = load(block.shifts + multiplier + first);
    // One rounding needs a shift to the right, after a product that is rounded down.
    const Words left = larger(kRounding == Rounding::twice ? shifts : plus(shifts, 1), repeat(0));
    const Words right = shifts - left;
    const Index* place = block.places;
    for (Index rows = block.rows; rows > 0; --rows) {
      const Words x = saturating_shift(load_and_step<kWidth>(sums), left);
      const Words y = rescaled<kRounding, kMindsNegatives>(x, mantissas, right);
      store_low_bits(out + *place++, plus(smaller(larger(y, low), high), zero));
    }
  }
  if (whole < block.columns) narrow_columns<Out>(block, whole, block.columns);
}

template <Index kWidth, class Out>
NNC_INLINE FinishBlock narrower_for(const Narrowing& to) {
  const auto rounding = static_cast<Rounding>(to.rounding);
  if (rounding == Rounding::half_even) return narrow_any<Out>;
  if (rounding == Rounding::twice) {
    return to.rounds_up() ? narrow_quickly<kWidth, Out, Rounding::twice, false>
                          : narrow_quickly<kWidth, Out, Rounding::twice, true>;
  }
  return to.rounds_up() ? narrow_quickly<kWidth, Out, Rounding::half_up, false>
                        : narrow_quickly<kWidth, Out, Rounding::half_away, true>;
}

#elif defined(NNC_DSP)

// Narrows pairs of columns from `first` on, to results that may take every value of `Out`. It
// returns the first column that it leaves: an odd one, or one with an unusual multiplier.
//
// With twice the mantissa, less 2^32, one instruction gives x * mantissa / 2^31. The shift leaves
// one more bit, which goes once the zero point and a half are added. lr is the column and r11 the
// last, r3 to r6 are the places, their end, the sums and the results, and r7 and r9 and r10 and r12
// each hold a column's mantissa and shift. For a mantissa of zero, all bits are shifted out.
template <Index kWidth, class Out, bool kHasSign, Rounding kRounding, bool kMindsNegatives>
NNC_ASSEMBLY Index narrow_pairs(const BlockResults&, Index /*first*/,
                                const std::int32_t* /*mantissas*/, Index /*zero*/) {
  __asm__(
      "  .syntax unified\n"
      "  push {r4-r11, lr}\n"
      "  mov lr, r1\n"
      "  ldm r0, {r0, r1, r5-r12}\n"
      "  add r0, r2, r11, lsl #2\n"
      "  add r1, r11\n"
      "  add r6, r7, r10, lsl #%c[bytes] - 1\n"
      "  add r4, r8, r9, lsl #2\n"
      "  add r2, r3, r3\n"
      "  mov r3, r8\n"
      "  add r8, r2, #1\n"
      "  bic r11, r12, #1\n"
      "  push {r0, r1, r3-r6}\n"
      "  b 5f\n"
      "1:ldm sp, {r0, r1, r3-r6}\n"
      "  add r0, r0, lr, lsl #2\n"
      "  ldrd r7, r10, [r0]\n"
      "  ldrsb r9, [r1, lr]\n"
      "  add r1, #1\n"
      "  ldrsb r12, [r1, lr]\n"
      "  mvn r9, r9\n"
      "  mvn r12, r12\n"
      "2:cmp r7, #1 << 30\n"
      "  ittt ge\n"
      "  cmpge r10, #1 << 30\n"
      "  cmpge r9, #0\n"
      "  cmpge r12, #0\n"
      "  blt 7f\n"
      "  add r7, r7\n"
      "  add r10, r10\n"
      "  add r5, r5, lr, lsl #2\n"
      "  add r6, r6, lr, lsl #%c[bytes] - 1\n"
      "  add lr, #2\n"
      ".macro nnc_narrow x, mantissa, shift\n"
      "  .if %c[twice]; smmlar \\x, \\x, \\mantissa, \\x\n"
      "  .elseif %c[minds]; asr r2, \\x, #31; smlal r2, \\x, \\x, \\mantissa\n"
      "  .else; smmla \\x, \\x, \\mantissa, \\x; .endif\n"
      "  .if %c[minds]; add \\x, \\x, \\x, asr #31; .endif\n"
      "  asr \\x, \\x, \\shift\n"
      "  qadd \\x, \\x, r8\n"
      "  .if %c[sign]; ssat \\x, #8 * %c[bytes], \\x, asr #1\n"
      "  .else; usat \\x, #8 * %c[bytes], \\x, asr #1; .endif\n"
      ".endm\n"
      "3:ldrd r0, r1, [r5], #4 * %c[width]\n"
      "  nnc_narrow r0, r7, r9\n"
      "  nnc_narrow r1, r10, r12\n"
      ".purgem nnc_narrow\n"
      "  ldr r2, [r3], #4\n"
      "  bfi r0, r1, #8 * %c[bytes], #8 * %c[bytes]\n"
      "  .if %c[bytes] == 1; strh r0, [r6, r2]; .else; str r0, [r6, r2, lsl #1]; .endif\n"
      "  cmp r3, r4\n"
      "  bne 3b\n"
      "5:cmp lr, r11\n"
      "  blt 1b\n"
      "6:mov r0, lr\n"
      "  add sp, #24\n"
      "  pop {r4-r11, pc}\n"
      "7:cbnz r7, 8f\n"
      "  mov r7, #1 << 30\n"
      "  mov r9, #31\n"
      "  b 2b\n"
      "8:cmp r10, #0\n"
      "  bne 6b\n"
      "  mov r10, #1 << 30\n"
      "  mov r12, #31\n"
      "  b 2b\n" ::[width] "n"(kWidth),
      [bytes] "n"(sizeof(Out)), [sign] "n"(kHasSign ? 1 : 0),
      [twice] "n"(kRounding == Rounding::twice ? 1 : 0), [minds] "n"(kMindsNegatives ? 1 : 0));
}

template <Index kWidth, class Out, bool kHasSign, Rounding kRounding, bool kMindsNegatives>
void narrow_quickly(const BlockResults& block) {
  for (Index first = 0;; first += 2) {
    first = narrow_pairs<kWidth, Out, kHasSign, kRounding, kMindsNegatives>(
        block, first, block.how.mantissas, block.how.narrowing.zero);
    if (__builtin_expect(first >= block.columns, 1)) return;
    narrow_columns<Out>(block, first, first + 1 < block.columns ? first + 2 : block.columns);
  }
}

template <Index kWidth, class Out>
NNC_INLINE FinishBlock narrower_for(const Narrowing& to) {
  constexpr Index kValues = 1 << (8 * sizeof(Out));
  const auto rounding = static_cast<Rounding>(to.rounding);
  const bool is_twice = rounding == Rounding::twice;
  if (to.high - to.low != kValues - 1 || rounding == Rounding::half_even) return narrow_any<Out>;
  if (to.low == 0) {
    return is_twice ? narrow_quickly<kWidth, Out, false, Rounding::twice, true> : narrow_any<Out>;
  }
  if (is_twice) {
    return to.rounds_up() ? narrow_quickly<kWidth, Out, true, Rounding::twice, false>
                          : narrow_quickly<kWidth, Out, true, Rounding::twice, true>;
  }
  return to.rounds_up() ? narrow_quickly<kWidth, Out, true, Rounding::half_up, false>
                        : narrow_quickly<kWidth, Out, true, Rounding::half_away, true>;
}

#else

template <Index, class Out>
NNC_INLINE FinishBlock narrower_for(const Narrowing&) {
  return narrow_any<Out>;
}

#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_NARROWING_H_
