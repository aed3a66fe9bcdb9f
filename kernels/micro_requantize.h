// kernels/requantize.h for microcontrollers. They have too few registers for three multipliers, so
// each step makes a pass of its own over a short block.
#ifndef NNC_KERNELS_MICRO_REQUANTIZE_H_
#define NNC_KERNELS_MICRO_REQUANTIZE_H_

#include "kernels/micro_rescaler.h"
#include "kernels/requantize.h"

namespace nnc::kernels {
namespace {

constexpr Index kPassWords = 48;

#ifdef NNC_HELIUM

// Changes whole vectors, so up to three words past `count`.
template <class Change>
NNC_INLINE void change_words(std::int32_t* words, Index count, Change change) {
  for (Index left = (count + helium::kWords - 1) / helium::kWords; left > 0; --left) {
    helium::store_and_step(words, change(helium::load(words)));
  }
}

#define NNC_WIDEN(load)                                                              \
  __asm__ volatile("dlstp.32 lr, %[count]\n1:\t" load                                \
                   " %q[v], [%[from]], %[step]\n\t"                                  \
                   "vsub.i32 %q[v], %q[v], %[zero]\n\t"                              \
                   "vshl.u32 %q[v], %[headroom]\n\t"                                 \
                   "vstrw.32 %q[v], [%[to]], #16\n\t"                                \
                   "letp lr, 1b"                                                     \
                   : [v] "=&w"(v), [from] "+&l"(from), [to] "+&r"(to)                \
                   : [count] "r"(count), [zero] "r"(zero), [headroom] "r"(headroom), \
                     [step] "n"(helium::kWords * sizeof(T))                          \
                   : "lr", "memory")

template <class T>
NNC_INLINE void widen_words(const T* from, Index count, Index zero, Index headroom,
                            std::int32_t* to) {
  helium::Words v;
  if constexpr (sizeof(T) == 1 && static_cast<T>(-1) < 0) NNC_WIDEN("vldrb.s32");
  if constexpr (sizeof(T) == 1 && static_cast<T>(-1) > 0) NNC_WIDEN("vldrb.u32");
  if constexpr (sizeof(T) == 2) NNC_WIDEN("vldrh.s32");
  if constexpr (sizeof(T) == 4) NNC_WIDEN("vldrw.32");
}
#undef NNC_WIDEN

#define NNC_NARROW(store)                                                          \
  __asm__ volatile(                                                                \
      "dlstp.32 lr, %[count]\n"                                                    \
      "1:\tvldrw.32 %q[v], [%[from]], #16\n\t"                                     \
      "vadd.i32 %q[v], %q[v], %[zero]\n\t"                                         \
      "vmax.s32 %q[v], %q[v], %q[low]\n\t"                                         \
      "vmin.s32 %q[v], %q[v], %q[high]\n\t" store                                  \
      " %q[v], [%[out]], %[step]\n\t"                                              \
      "letp lr, 1b"                                                                \
      : [v] "=&w"(v), [from] "+&r"(from), [out] "+&l"(out)                         \
      : [count] "r"(count), [zero] "r"(to.zero), [low] "w"(low), [high] "w"(high), \
        [step] "n"(helium::kWords * sizeof(T))                                     \
      : "lr", "memory")

template <class T>
NNC_INLINE void narrow_words(const std::int32_t* from, Index count, const Narrowing& to, T* out) {
  const helium::Words low = helium::repeat(to.low), high = helium::repeat(to.high);
  helium::Words v;
  if constexpr (sizeof(T) == 1) NNC_NARROW("vstrb.32");
  if constexpr (sizeof(T) == 2) NNC_NARROW("vstrh.32");
  if constexpr (sizeof(T) == 4) NNC_NARROW("vstrw.32");
}
#undef NNC_NARROW

NNC_NOINLINE inline void rescale_words(std::int32_t* words, Index count, std::int32_t mantissa,
                                       std::int32_t shift, Rounding rounding) {
  using namespace helium;  // NOLINT(google-build-using-namespace)
  const Words mantissas = repeat(mantissa), shifts = repeat(shift);
  if (rounding == Rounding::twice && shift <= 0) {
    return change_words(words, count, [&](Words x) {
      return rescaled<Rounding::twice, true>(x, mantissas, shifts);
    });
  }
  // Both halves of the product are shifted, and the one that holds the result's last bit rounds.
  const Words high = plus(shifts, 1), low = plus(shifts, -kMantissaBits);
  const auto half_up = [&](Words x, Words factors) {
    return rounding_shift(high_product(x, factors), high) +
           unsigned_rounding_shift(x * factors, low);
  };
  if (rounding == Rounding::half_up || rounding == Rounding::twice) {
    return change_words(words, count, [&](Words x) { return half_up(x, mantissas); });
  }
  // A number and its negative both go up only from a half, and their sum is then 1.
  const Words negatives = repeat(-mantissa);
  const bool to_even = rounding == Rounding::half_even;
  change_words(words, count, [&](Words x) {
    const Words y = half_up(x, mantissas), is_half = y + half_up(x, negatives);
    return y - (is_half & (to_even ? y : plus(y, -1) >> 31));
  });
}

NNC_INLINE void combine_words(Fn function, std::int32_t* a, const std::int32_t* b, Index count) {
  using helium::Words;
  const auto next = [&] { return helium::load_and_step<helium::kWords>(b); };
  if (function == Fn::Sum) change_words(a, count, [&](Words x) { return x + next(); });
  if (function == Fn::Sub) change_words(a, count, [&](Words x) { return x - next(); });
  if (function == Fn::Prod) change_words(a, count, [&](Words x) { return x * next(); });
}

#else

// Of at least one word.
template <class Change>
NNC_INLINE void change_words(std::int32_t* words, Index count, Change change) {
  const std::int32_t* end = words + count;
  do {
    *words = static_cast<std::int32_t>(change(*words));
  } while (++words != end);
}

template <class T>
NNC_INLINE void widen_words(const T* from, Index count, Index zero, Index headroom,
                            std::int32_t* to) {
  const std::uint32_t factor = 1U << headroom, offset = static_cast<std::uint32_t>(-zero) * factor;
  for (const T* end = from + count; from != end;) {
    *to++ = static_cast<std::int32_t>(static_cast<std::uint32_t>(*from++) * factor + offset);
  }
}

template <class T>
NNC_INLINE void narrow_words(const std::int32_t* from, Index count, const Narrowing& to, T* out) {
  const auto zero = static_cast<std::int32_t>(to.zero);
  const auto low = static_cast<std::int32_t>(to.low), high = static_cast<std::int32_t>(to.high);
  for (const T* end = out + count; out != end;) {
    *out++ = static_cast<T>(clamped(wrapping_sum(*from++, zero), low, high));
  }
}

NNC_NOINLINE inline void rescale_words(std::int32_t* words, Index count, std::int32_t mantissa,
                                       std::int32_t shift, Rounding rounding) {
  with_rescaler(mantissa, shift, rounding,
                [&](auto rescale) { change_words(words, count, rescale); });
}

NNC_INLINE void combine_words(Fn function, std::int32_t* a, const std::int32_t* b, Index count) {
  const auto next = [&] { return static_cast<std::uint32_t>(*b++); };
  if (function == Fn::Sum) change_words(a, count, [&](std::uint32_t x) { return x + next(); });
  if (function == Fn::Sub) change_words(a, count, [&](std::uint32_t x) { return x - next(); });
  if (function == Fn::Prod) change_words(a, count, [&](std::uint32_t x) { return x * next(); });
}

#endif

NNC_NOINLINE inline void read_term(const IntegerTerm& term, Rounding rounding, Index at,
                                   Index count, std::int32_t* words) {
  Index headroom = term.is_scaled ? term.headroom : 0;
  // The larger operand of a sum is only halved, which its headroom can do.
  const bool is_halved = term.mantissa == kLeastMantissa && term.shift == 0 && headroom > 0 &&
                         headroom <= kMantissaBits - 8 * term.bytes;
  if (is_halved) --headroom;
  const auto widen = [&](auto sample) {
    const auto* values = static_cast<const decltype(sample)*>(term.values);
    widen_words(values + at, count, term.zero, headroom, words);
  };
  if (term.bytes == 1) term.is_signed ? widen(std::int8_t{}) : widen(std::uint8_t{});
  if (term.bytes == 2) widen(std::int16_t{});
  if (term.bytes == 4) widen(std::int32_t{});
  if (term.is_scaled && !is_halved) {
    rescale_words(words, count, static_cast<std::int32_t>(term.mantissa),
                  static_cast<std::int32_t>(term.shift), rounding);
  }
}

inline void requantize_in_passes(const RequantizeArgs& args) {
  const Narrowing& to = args.narrowing;
  const auto rounding = static_cast<Rounding>(to.rounding);
  std::int32_t a[kPassWords], b[kPassWords];
  for (Index at = 0; at < args.count; at += kPassWords) {
    const Index count = args.count - at < kPassWords ? args.count - at : kPassWords;
    read_term(args.a, rounding, at, count, a);
    if (args.function != Fn::Identity) {
      read_term(args.b, rounding, at, count, b);
      combine_words(args.function, a, b, count);
    }
    if (args.mantissa != kLeastMantissa || args.shift != 1) {
      rescale_words(a, count, static_cast<std::int32_t>(args.mantissa),
                    static_cast<std::int32_t>(args.shift), rounding);
    }
    if (to.bytes == 1) narrow_words(a, count, to, static_cast<std::int8_t*>(args.out) + at);
    if (to.bytes == 2) narrow_words(a, count, to, static_cast<std::int16_t*>(args.out) + at);
    if (to.bytes == 4) narrow_words(a, count, to, static_cast<std::int32_t*>(args.out) + at);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_REQUANTIZE_H_
