// The epilogue of a microcontroller's integer products. It converts sums as integer_epilogue.h
// does, with a quicker way to the same bits for fixed point to 8 or 16 bits.
#ifndef NNC_KERNELS_MICRO_NARROWING_H_
#define NNC_KERNELS_MICRO_NARROWING_H_

#include "kernels/integer_epilogue.h"
#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

// The sums of a block of rows, and where their results go.
struct BlockResults {
  const SumEpilogue& how;
  const std::int32_t* sums;
  Index width;  // of a row of them
  void* out;
  const Index* places;
  Index rows;
  Index column;      // the first, as an element of `out`
  Index multiplier;  // the first, as an element of the epilogue's arrays
  Index columns;
};

using FinishBlock = void (*)(const BlockResults&);

template <class Out, class Convert>
NNC_NOINLINE void convert_columns(const BlockResults& block, Index first, Index end) {
  for (const Index width = block.width; first < end; first += kLanes) {
    const Index count = end - first;
    const Convert convert(block.how, {block.multiplier + first, count});
    Out* out = static_cast<Out*>(block.out) + block.column + first;
    const std::int32_t* sums = block.sums + first;
    const Index *place = block.places, *last = place + block.rows;
    for (; place != last; ++place, sums += width) {
      store_integers(out + *place, convert(load_integers(sums, count)), count);
    }
  }
}

template <class Out, class Convert>
void convert_block(const BlockResults& block) {
  convert_columns<Out, Convert>(block, 0, block.columns);
}

// Where negative results are clamped away, it does not matter how their halves are rounded.
NNC_INLINE bool minds_sign(const Narrowing& to) {
  return to.low < to.zero && static_cast<Rounding>(to.rounding) != Rounding::half_up;
}

#ifdef NNC_HELIUM

// Four columns at a time. A sum that saturates on its way left is beyond any result's bounds.
template <Index kWidth, class Out, Rounding kRounding, bool kSigned>
void narrow_block(const BlockResults& block) {
  using namespace helium;  // NOLINT(google-build-using-namespace)
  const Narrowing& to = block.how.narrowing;
  const Words low = repeat(to.low - to.zero), high = repeat(to.high - to.zero);
  Index first = 0;
  for (; first + kWords <= block.columns; first += kWords) {
    const Words mantissas = load(block.how.mantissas + block.multiplier + first);
    const Words shifts = load(block.how.shifts + block.multiplier + first);
    // One rounding needs a shift to the right, after a product that is rounded down.
    const Words left = larger(kRounding == Rounding::twice ? shifts : plus(shifts, 1), repeat(0));
    const Words right = shifts - left;
    Out* out = static_cast<Out*>(block.out) + block.column + first;
    const std::int32_t* sums = block.sums + first;
    const Index *place = block.places, zero = to.zero;
    for (Index rows = block.rows; rows > 0; --rows) {
      const Words x = saturating_shift(load_and_step<kWidth>(sums), left);
      const Words y = rescaled<kRounding, kSigned>(x, mantissas, right);
      store_low_bits(out + *place++, plus(smaller(larger(y, low), high), zero));
    }
  }
  if (first < block.columns)
    convert_columns<Out, NarrowInFixedPoint<true>>(block, first, block.columns);
}

template <Index kWidth, class Out>
NNC_INLINE FinishBlock narrower_for(const Narrowing& to) {
  if (static_cast<Rounding>(to.rounding) == Rounding::twice) {
    return minds_sign(to) ? narrow_block<kWidth, Out, Rounding::twice, true>
                          : narrow_block<kWidth, Out, Rounding::twice, false>;
  }
  return minds_sign(to) ? narrow_block<kWidth, Out, Rounding::half_away, true>
                        : narrow_block<kWidth, Out, Rounding::half_up, false>;
}

#else

template <class Out>
NNC_INLINE std::int32_t saturated(std::int32_t x) {
  constexpr int kBits = 8 * sizeof(Out);
#ifdef NNC_DSP
  __asm__("ssat %0, %2, %1" : "=r"(x) : "r"(x), "n"(kBits));
  return x;
#else
  constexpr std::int32_t kHighest = (1 << (kBits - 1)) - 1;
  x = x < ~kHighest ? ~kHighest : x;
  return x > kHighest ? kHighest : x;
#endif
}

// A column at a time. With `kWhole`, the bounds are those of `Out`.
template <Index kWidth, class Out, bool kWhole, bool kSigned>
void narrow_block(const BlockResults& block) {
  const Narrowing& to = block.how.narrowing;
  const auto rounding = static_cast<Rounding>(to.rounding);
  const auto zero = static_cast<std::int32_t>(to.zero);
  const auto low = static_cast<std::int32_t>(to.low), high = static_cast<std::int32_t>(to.high);
  for (Index column = 0; column < block.columns; ++column) {
    const std::int32_t mantissa = block.how.mantissas[block.multiplier + column];
    const std::int32_t shift = block.how.shifts[block.multiplier + column];
    if (__builtin_expect(!Shrinker::takes(mantissa, shift), 0)) {
      convert_columns<Out, NarrowInFixedPoint<true>>(block, column, column + 1);
      continue;
    }
    const Shrinker shrinker(mantissa, shift, rounding);
    Out* out = static_cast<Out*>(block.out) + block.column + column;
    const std::int32_t* sum = block.sums + column;
    const Index *place = block.places, *end = place + block.rows;
    do {
      std::int32_t y = shrinker.apply<kSigned>(*sum) + zero;
      if (!kWhole) y = y < low ? low : y;
      if (!kWhole) y = y > high ? high : y;
      out[*place] = static_cast<Out>(kWhole ? saturated<Out>(y) : y);
      sum += kWidth;
    } while (++place != end);
  }
}

template <Index kWidth, class Out>
NNC_INLINE FinishBlock narrower_for(const Narrowing& to) {
  constexpr Index kHighest = (1 << (8 * sizeof(Out) - 1)) - 1;
  if (to.low != ~kHighest || to.high != kHighest) return narrow_block<kWidth, Out, false, true>;
  return minds_sign(to) ? narrow_block<kWidth, Out, true, true>
                        : narrow_block<kWidth, Out, true, false>;
}

#endif

template <Index kWidth>
FinishBlock block_finisher_for(const SumEpilogue& how) {
  const Narrowing& to = how.narrowing;
  if (how.scales) {
    if (to.bytes == 1) return convert_block<std::int8_t, NarrowInFloats>;
    if (to.bytes == 2) return convert_block<std::int16_t, NarrowInFloats>;
    return convert_block<std::int32_t, ScaleToFloats>;
  }
  if (!how.mantissas) return convert_block<std::int32_t, KeepSums>;
  if (to.bytes == 4) return convert_block<std::int32_t, NarrowInFixedPoint<true>>;
  return to.bytes == 1 ? narrower_for<kWidth, std::int8_t>(to)
                       : narrower_for<kWidth, std::int16_t>(to);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_NARROWING_H_
