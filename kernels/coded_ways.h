// The ways to multiply float activations by coded weights.
//
// `Exact` turns each code into a float in its register. The others round the activations, and sum
// integers. Those that round alike give the same sums.
//
// A way stages a row in the form that it reads, and takes a word of codes kTerms at a time.
#ifndef NNC_KERNELS_CODED_WAYS_H_
#define NNC_KERNELS_CODED_WAYS_H_

#include "kernels/byte_products.h"
#include "kernels/coded_layout.h"
#include "kernels/fold_lanes.h"
#include "kernels/integer_epilogue.h"

namespace nnc::kernels {
namespace {

// Calls visit(k, vector) from `first` until it reaches `end`. The terms from `given` on are zero.
template <class Visit>
NNC_INLINE void for_each_vector(const float* terms, Index first, Index given, Index end,
                                Visit visit) {
  Index k = first;
  for (; k + kLanes <= given; k += kLanes) visit(k, load(terms + k));
  for (; k < end; k += kLanes) visit(k, k < given ? load_partial(terms + k, given - k) : Vec{});
}

// The depth, up to a whole word of codes.
NNC_INLINE Index padded_depth(const CodedLayout& layout) {
  return layout.code_rows() * codes_in_word(layout.bits);
}

struct Exact {
  static constexpr bool kIsRounded = false;
  static constexpr int kTerms = 1, kAccumulators = 1;
  using Sum = Vec;

  static void stage(const float* terms, const CodedLayout& layout, float* row) {
    for_each_vector(terms, 0, layout.depth, padded_depth(layout),
                    [row](Index k, Vec x) { store(row + k, x); });
  }

  // In the mantissa of a power of two, a code adds its own value. So it needs no conversion, and
  // one shift serves half a word.
  template <int kBits>
  static NNC_INLINE Vec weights(UintVec word, int part, UintVec zeros) {
    constexpr std::uint32_t kMantissa = 23, kUnitExponent = 127 + kMantissa, kHalf = 16;
    const std::uint32_t shift = code_shift(part), place = shift % kHalf;
    const std::uint32_t power = (kUnitExponent - place) << kMantissa;
    const UintVec code = (word >> (shift - place)) & (((1U << kBits) - 1) << place);
    return bit_cast<Vec>(code | power) - bit_cast<Vec>(zeros << place | power);
  }
  static NNC_INLINE Vec activations(const float* row, Index, Index part) {
    return splat(row[part]);
  }
  static NNC_INLINE void add(Vec& sum, Vec activations, Vec weights) {
    sum = fma(activations, weights, sum);
  }
  static NNC_INLINE Vec value(Vec sum, UintVec, const float*, Index, Index) { return sum; }
};

// As integers, the bits of magnitudes have their order, and those of NaN are greatest.
NNC_INLINE float largest_magnitude(const float* terms, Index first, Index end) {
  constexpr float kLeast = 0x1p-110F;  // a step is still a normal number
  IntVec peak = bit_cast<IntVec>(splat(kLeast));
  for_each_vector(terms, first, end, end,
                  [&](Index, Vec x) { peak = greater_of(peak, bit_cast<IntVec>(x) & INT32_MAX); });
  return bit_cast<float>(largest_lane(peak));
}

// How a way rounds: a whole row to 16 bits, or each block to 8, in steps of its own.
//
// A staged row of `size` floats holds its integers in the first half, then the sum of each block,
// and from its end backwards the value of a step.
template <class Way, bool kByBlock>
struct IntegerWay {
  static constexpr bool kIsRounded = true;
  // Two bytes, both signed, reach no further.
  static constexpr float kLargest = kByBlock ? 127 : 127 * 256 + 127;

  static NNC_INLINE Index step_place(Index size, Index block) {
    return size - 1 - (kByBlock ? block : 0);
  }

  // Notes the step of some terms, and returns its reciprocal.
  static NNC_INLINE Vec measure(const float* terms, Index first, Index end, float& step) {
    const float peak = largest_magnitude(terms, first, end);
    step = peak < __builtin_inff() ? peak * (1 / kLargest) : __builtin_nanf("");
    return splat(kLargest / peak);
  }

  static void stage(const float* terms, const CodedLayout& layout, float* row) {
    const Index size = staged_row_size(layout.depth), depth = layout.depth;
    const Index padded = padded_depth(layout), length = layout.block;
    Vec factor = kByBlock ? Vec{} : measure(terms, 0, depth, row[step_place(size, 0)]);
    for (Index block = 0, first = 0; first < padded; ++block, first += length) {
      const Index end = first + length < padded ? first + length : padded;
      const Index given = end < depth ? end : depth;
      if constexpr (kByBlock) factor = measure(terms, first, given, row[step_place(size, block)]);
      UintVec sum{};
      for_each_vector(terms, first, given, end, [&](Index k, Vec x) {
        // A step of a byte is wide enough that every target should take the same one.
        const Vec shifted =
            kByBlock ? unfused(x * factor) + kRounder : fma(x, factor, splat(kRounder));
        const UintVec steps = bit_cast<UintVec>(shifted) - bit_cast<UintVec>(splat(kRounder));
        Way::put(row, size, k, steps);
        sum += steps;
      });
      const std::uint32_t total = sum_of_lanes(sum);
      __builtin_memcpy(row + size / 2 + block, &total, sizeof total);
    }
  }

  static NNC_INLINE Vec value(UintVec sum, UintVec zeros, const float* row, Index size,
                              Index block) {
    return to_floats(sum - zeros * broadcast_word(row + size / 2 + block)) *
           row[step_place(size, block)];
  }
};

// Two products of 16 bits to a lane: of a word's terms 0 and 2, and then 1 and 3.
template <bool kByBlock>
struct RoundedPairs : IntegerWay<RoundedPairs<kByBlock>, kByBlock> {
  static constexpr int kTerms = 2, kAccumulators = 1;
  using Sum = UintVec;

  static constexpr Index place_of(Index term) {
    return (term & ~3) | (term & 1) * 2 | (term & 2) / 2;
  }

  static NNC_INLINE void put(float* row, Index, Index first, UintVec steps) {
    auto* halves = reinterpret_cast<std::int16_t*>(row);
    UintVec paired = steps;
    if constexpr (kLanes >= 4) {
      NNC_UNROLL
      for (int i = 0; i < kLanes; ++i) paired[i] = steps[place_of(i)];
    }
    store_integers(halves + (kLanes >= 4 ? first : place_of(first)), bit_cast<IntVec>(paired),
                   kLanes);
  }

  template <int kBits>
  static NNC_INLINE UintVec weights(UintVec word, int part, UintVec) {
#if NNC_LANES == 1 && defined(__ARM_FEATURE_DSP)  // GCC would shift and mask apart
    if (kBits == 8 && part == 1) {
      __asm__("uxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
      return word;
    }
#endif
    return (word >> code_shift(part % 2 + part / 2 * 4)) & ((1U << kBits) - 1) * 0x00010001;
  }
  static NNC_INLINE UintVec activations(const float* row, Index, Index part) {
    return broadcast_word(row + part);
  }
  static NNC_INLINE void add(UintVec& sum, UintVec activations, UintVec weights) {
#if NNC_LANES == 1 && defined(__ARM_FEATURE_DSP)
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(activations), "r"(weights));
#else
    sum = add_signed_pairs<false>(sum, activations, weights);
#endif
  }
};

#ifdef NNC_SIMD_HELIUM
// One product to a lane, with the activation in an integer register.
template <bool kByBlock>
struct RoundedSingles : IntegerWay<RoundedSingles<kByBlock>, kByBlock> {
  static constexpr int kTerms = 1, kAccumulators = 1;
  using Sum = UintVec;

  static NNC_INLINE void put(float* row, Index, Index first, UintVec steps) {
    store_integers(reinterpret_cast<std::int16_t*>(row) + first, bit_cast<IntVec>(steps), kLanes);
  }

  // A mask would take one of the few registers.
  template <int kBits>
  static NNC_INLINE UintVec weights(UintVec word, int part, UintVec) {
    word <<= 32 - kBits - code_shift(part);
    __asm__("" : "+w"(word));
    return word >> (32 - kBits);
  }
  static NNC_INLINE std::int32_t activations(const float* row, Index, Index part) {
    std::int16_t steps;
    __builtin_memcpy(&steps, reinterpret_cast<const std::int16_t*>(row) + part, sizeof steps);
    return steps;
  }
  static NNC_INLINE void add(UintVec& sum, std::int32_t activation, UintVec weights) {
    __asm__("vmla.s32 %q0, %q1, %2" : "+w"(sum) : "w"(weights), "r"(activation));
  }
};
#endif

#ifdef NNC_BYTE_DOT
// Four products of bytes to a lane, once with the activations' low bytes and once with the high.
struct RoundedQuads : IntegerWay<RoundedQuads, false> {
  static constexpr int kTerms = 4, kAccumulators = 2;
  struct Sum {
    UintVec low, high;
  };

  // Where the instruction has an unsigned side, the codes take it. Elsewhere they are made signed.
  static constexpr std::uint32_t kFlip = ByteQuads::kIsUnsigned ? 0 : kByteBias;
  static NNC_INLINE UintVec dot(UintVec sums, UintVec activations, UintVec codes) {
    return ByteQuads::add(sums, codes, activations);
  }

  static NNC_INLINE void put(float* row, Index size, Index first, UintVec steps) {
    auto* bytes = reinterpret_cast<std::int8_t*>(row);
    store_integers(bytes + first, bit_cast<IntVec>(steps), kLanes);
    store_integers(bytes + size + first, bit_cast<IntVec>((steps + kByteBias) >> 8), kLanes);
  }

  template <int kBits>
  static NNC_INLINE UintVec weights(UintVec word, int part, UintVec) {
    return ((word >> 4 * part) & ((1U << kBits) - 1) * kEachByte) ^ kFlip * kEachByte;
  }
  static NNC_INLINE Sum activations(const float* row, Index size, Index part) {
    return {broadcast_word(row + part),
            broadcast_word(reinterpret_cast<const char*>(row + part) + size)};
  }
  static NNC_INLINE void add(Sum& sum, const Sum& activations, UintVec weights) {
    sum = {dot(sum.low, activations.low, weights), dot(sum.high, activations.high, weights)};
  }
  static NNC_INLINE Vec value(const Sum& sum, UintVec zeros, const float* row, Index size,
                              Index block) {
    return IntegerWay::value((sum.high << 8) + sum.low, zeros - kFlip, row, size, block);
  }
};
#endif

// Stands for the quickest way to round whole rows that this machine has.
struct Rounded {};

template <bool kByBlock, class Visit>
NNC_INLINE void with_way_of_halves(Visit visit) {
#if NNC_LANES == 1 || defined(NNC_SIMD_AVX) || defined(NNC_SIMD_SSE2) || defined(NNC_SIMD_WASM)
  visit(RoundedPairs<kByBlock>{});
#elif defined(NNC_SIMD_HELIUM)
  visit(RoundedSingles<kByBlock>{});
#else
  visit(Exact{});  // since no instruction adds pairs
#endif
}

template <int kBits, class Visit>
NNC_INLINE void with_coded_way(Exact, Visit visit) {
  visit(Exact{});
}

template <int kBits, class Visit>
NNC_INLINE void with_coded_way(Rounded, Visit visit) {
#ifdef NNC_BYTE_DOT
  if (NNC_BYTE_DOT) return visit(RoundedQuads{});
#endif
  with_way_of_halves<false>(visit);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_WAYS_H_
