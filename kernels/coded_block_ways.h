// The ways to multiply codes by activations whose blocks are each rounded to 8 bits.
#ifndef NNC_KERNELS_CODED_BLOCK_WAYS_H_
#define NNC_KERNELS_CODED_BLOCK_WAYS_H_

#include "kernels/coded_ways.h"

namespace nnc::kernels {
namespace {

struct BlockBytes : IntegerWay<BlockBytes, true> {
  static NNC_INLINE void put(float* row, Index, Index first, UintVec steps) {
    store_integers(reinterpret_cast<std::int8_t*>(row) + first, bit_cast<IntVec>(steps), kLanes);
  }
};

#ifdef NNC_BYTE_DOT
// Four products to a lane.
template <int kCodeBits>
struct BlockQuads : BlockBytes {
  static constexpr int kTerms = 4, kAccumulators = 1;
  using Sum = UintVec;

  // Four bits are the same with a sign and without.
  static constexpr std::uint32_t kFlip = kCodeBits == 4 ? 0 : RoundedQuads::kFlip;

  template <int kBits>
  static NNC_INLINE UintVec weights(UintVec word, int part, UintVec) {
    return ((word >> 4 * part) & ((1U << kBits) - 1) * kEachByte) ^ kFlip * kEachByte;
  }
  static NNC_INLINE UintVec activations(const float* row, Index, Index part) {
    return broadcast_word(row + part);
  }
  static NNC_INLINE void add(UintVec& sum, UintVec activations, UintVec weights) {
    sum = RoundedQuads::dot(sum, activations, weights);
  }
  static NNC_INLINE Vec value(UintVec sum, UintVec zeros, const float* row, Index size,
                              Index block) {
    return BlockBytes::value(sum, zeros - kFlip, row, size, block);
  }
};
#endif

#if defined(NNC_SIMD_AVX2) || (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
// A whole word at a time. x86's multiply-add of byte pairs saturates, but not on codes of 4 bits.
struct BlockOctets : BlockBytes {
  static constexpr int kTerms = 8, kAccumulators = 2;
  using Sum = UintVec;
  struct Halves {
    UintVec first, second;
  };

  template <int kBits>
  static NNC_INLINE Halves weights(UintVec word, int, UintVec) {
    static_assert(kBits == 4);
    constexpr std::uint32_t kLowNibbles = 0x0f * kEachByte;
    return {word & kLowNibbles, (word >> kBits) & kLowNibbles};
  }
  static NNC_INLINE Halves activations(const float* row, Index, Index part) {
    return {broadcast_word(row + 2 * part), broadcast_word(row + 2 * part + 1)};
  }
  static NNC_INLINE HalfWordVec pair_sums(UintVec codes, UintVec activations) {
    HalfWordVec sums;
    __asm__("vpmaddubsw %2, %1, %0" : "=v"(sums) : "v"(codes), "v"(activations));
    return sums;
  }
  static NNC_INLINE void add(UintVec& sum, const Halves& x, const Halves& codes) {
    const HalfWordVec fours = pair_sums(codes.first, x.first) + pair_sums(codes.second, x.second);
    sum = add_signed_pairs<false>(sum, bit_cast<UintVec>(fours), UintVec{} + 0x00010001);
  }
};
#endif

// Stands for the quickest that this machine has.
struct RoundedByBlock {};

template <int kBits, class Visit>
NNC_INLINE void with_coded_way(RoundedByBlock, Visit visit) {
#ifdef NNC_BYTE_DOT
  if (NNC_BYTE_DOT) return visit(BlockQuads<kBits>{});
#endif
#if defined(NNC_SIMD_AVX2) || (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
  if constexpr (kBits == 4) {
    visit(BlockOctets{});
  } else {
    with_way_of_halves<true>(visit);
  }
#else
  with_way_of_halves<true>(visit);
#endif
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_BLOCK_WAYS_H_
