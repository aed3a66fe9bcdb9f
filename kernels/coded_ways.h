// The ways to multiply float activations by coded weights.
//
// `Exact` turns each code into a float in its register. The others round each row of activations to
// 16 bits, and sum integers. They give the same sums as one another.
//
// A way stages a row in the form that it reads, and takes a word of codes kTerms at a time.
#ifndef NNC_KERNELS_CODED_WAYS_H_
#define NNC_KERNELS_CODED_WAYS_H_

#include "kernels/byte_products.h"
#include "kernels/coded_layout.h"

namespace nnc::kernels {
namespace {

NNC_INLINE Vec load_terms(const float* terms, Index first, Index end) {
  return first < end ? load_up_to(terms + first, end - first) : Vec{};
}

NNC_INLINE Vec to_floats(UintVec integers) {
  return __builtin_convertvector(bit_cast<IntVec>(integers), Vec);
}

// The depth, up to a whole word of codes.
NNC_INLINE Index padded_depth(const CodedLayout& layout) {
  return layout.code_rows() * codes_in_word(layout.bits);
}

struct Exact {
  static constexpr int kTerms = 1, kAccumulators = 1;
  using Sum = Vec;

  static void stage(const float* terms, const CodedLayout& layout, float* row) {
    const Index depth = layout.depth, padded = padded_depth(layout);
    for (Index k = 0; k < padded; k += kLanes) store(row + k, load_terms(terms, k, depth));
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

// Combines the lanes, none of which is negative where that matters.
template <class Combine>
NNC_INLINE std::int32_t fold_lanes(IntVec v, Combine combine) {
#if NNC_LANES >= 4
  using Quad = std::int32_t __attribute__((vector_size(16)));
  Quad quads[kLanes / 4];
  __builtin_memcpy(quads, &v, sizeof v);
  NNC_UNROLL
  for (int i = kLanes / 4 - 1; i > 0; --i)
    quads[(i - 1) / 2] = combine(quads[(i - 1) / 2], quads[i]);
  const Quad pairs = combine(quads[0], Quad{quads[0][2], quads[0][3], quads[0][0], quads[0][1]});
  return combine(pairs[0], pairs[1]);
#else
  (void)combine;
  return v[0];
#endif
}

// A staged row of `size` floats holds its integers in the first half, then the sum of each block,
// and last the value of one step.
template <class Way>
struct Rounding16 {
  // Its two bytes, both signed, reach no further.
  static constexpr float kLargest = 127 * 256 + 127;

  static void stage(const float* terms, const CodedLayout& layout, float* row) {
    constexpr float kRounder = 3 << 22;  // leaves the integer in the low bits
    const Index size = staged_row_size(layout.depth), depth = layout.depth;
    const Index padded = padded_depth(layout), block = layout.block;
    const float peak = largest_magnitude(terms, depth);
    const bool is_finite = peak < __builtin_inff();
    const Vec factor = splat(kLargest / peak);
    row[size - 1] = is_finite ? peak * (1 / kLargest) : __builtin_nanf("");
    float* sums = row + size / 2;
    for (Index first = 0; first < padded; first += block) {
      const Index end = first + block < padded ? first + block : padded;
      const Index given = end < depth ? end : depth;
      IntVec sum{};
      for (Index k = first; k < end; k += kLanes) {
        const Vec rounded = fma(load_terms(terms, k, given), factor, splat(kRounder));
        const IntVec steps =
            is_finite ? bit_cast<IntVec>(rounded) - bit_cast<IntVec>(splat(kRounder)) : IntVec{};
        Way::put(row, size, k, steps);
        sum += steps;
      }
      const std::int32_t total = fold_lanes(sum, [](auto a, auto b) { return a + b; });
      __builtin_memcpy(sums++, &total, sizeof total);
    }
  }

  // As integers, the bits of magnitudes have their order, and those of NaN are greatest.
  static NNC_INLINE float largest_magnitude(const float* terms, Index count) {
    constexpr float kLeast = 0x1p-110F;  // a step is still a normal number
    const auto larger = [](auto a, auto b) { return a > b ? a : b; };
    IntVec peak = bit_cast<IntVec>(splat(kLeast));
    for (Index k = 0; k < count; k += kLanes) {
      peak = larger(peak, bit_cast<IntVec>(load_up_to(terms + k, count - k)) & INT32_MAX);
    }
    return bit_cast<float>(fold_lanes(peak, larger));
  }

  static NNC_INLINE Vec centered(UintVec sum, UintVec zeros, const float* row, Index size,
                                 Index block) {
    return to_floats(sum - zeros * broadcast_word(row + size / 2 + block)) * row[size - 1];
  }
};

// Two products of 16 bits to a lane: of a word's terms 0 and 2, and then 1 and 3.
struct RoundedPairs : Rounding16<RoundedPairs> {
  static constexpr int kTerms = 2, kAccumulators = 1;
  using Sum = UintVec;

  static constexpr Index place_of(Index term) {
    return (term & ~3) | (term & 1) * 2 | (term & 2) / 2;
  }

  static NNC_INLINE void put(float* row, Index, Index first, IntVec steps) {
    auto* halves = reinterpret_cast<std::int16_t*>(row);
    IntVec paired = steps;
    if constexpr (kLanes >= 4) {
      NNC_UNROLL
      for (int i = 0; i < kLanes; ++i) paired[i] = steps[place_of(i)];
    }
    store_integers(halves + (kLanes >= 4 ? first : place_of(first)), paired, kLanes);
  }

  template <int kBits>
  static NNC_INLINE UintVec weights(UintVec word, int part, UintVec) {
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
  static NNC_INLINE Vec value(UintVec sum, UintVec zeros, const float* row, Index size,
                              Index block) {
    return centered(sum, zeros, row, size, block);
  }
};

#ifdef NNC_BYTE_DOT
// Four products of bytes to a lane, once with the activations' low bytes and once with the high.
struct RoundedQuads : Rounding16<RoundedQuads> {
  static constexpr int kTerms = 4, kAccumulators = 2;
  struct Sum {
    UintVec low, high;
  };

  // Where the instruction has an unsigned side, the codes take it. Elsewhere they are made signed.
  static constexpr std::uint32_t kFlip = ByteQuads::kIsUnsigned ? 0 : kByteBias;
  static NNC_INLINE UintVec dot(UintVec sums, UintVec activations, UintVec codes) {
    return ByteQuads::add(sums, codes, activations);
  }

  static NNC_INLINE void put(float* row, Index size, Index first, IntVec steps) {
    auto* bytes = reinterpret_cast<std::int8_t*>(row);
    store_integers(bytes + first, steps, kLanes);
    store_integers(bytes + size + first, (steps + 128) >> 8, kLanes);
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
    return centered((sum.high << 8) + sum.low, zeros - kFlip, row, size, block);
  }
};
#endif

// Stands for the quickest way that this machine has.
struct Rounded {};

template <class Visit>
NNC_INLINE void with_coded_way(Exact, Visit visit) {
  visit(Exact{});
}

template <class Visit>
NNC_INLINE void with_coded_way(Rounded, Visit visit) {
#ifdef NNC_BYTE_DOT
  if (NNC_BYTE_DOT) return visit(RoundedQuads{});
#endif
#if NNC_LANES == 1 || defined(NNC_SIMD_AVX512) || defined(NNC_SIMD_AVX2) || defined(NNC_SIMD_SSE2)
  visit(RoundedPairs{});
#else
  visit(Exact{});  // since no instruction adds pairs
#endif
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_WAYS_H_
