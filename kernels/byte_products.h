// The ways to add one step of an exact integer product to a vector of sums. A lane is a column, and
// its word of weights holds four signed bytes. A way has:
//
//   load(panel row)      the step's weights
//   spread(four inputs)  activations that all columns share
//   gather(three taps)   activations of which each column has its own, side by side
//   add(sums, activations, weights)
//
// x86's multiply-add of byte pairs saturates, so it is not used: without a four-byte dot product,
// the even and the odd bytes are multiplied in turn, as 16-bit numbers.
#ifndef NNC_KERNELS_BYTE_PRODUCTS_H_
#define NNC_KERNELS_BYTE_PRODUCTS_H_

#include "kernels/integer_lanes.h"
#include "kernels/integer_layout.h"

// Where the target may have dot products, NNC_BYTE_DOT says whether this machine does.
#if defined(NNC_BYTE_DOT)
#elif defined(NNC_SIMD_AVX512) && defined(__AVX512BW__)
#define NNC_BYTE_DOT __builtin_cpu_supports("avx512vnni")
#elif defined(NNC_SIMD_AVX2) && defined(__AVXVNNI__)
#define NNC_BYTE_DOT true
#elif defined(NNC_SIMD_AVX2) && !defined(__clang__) && __GNUC__ >= 11
#define NNC_BYTE_DOT __builtin_cpu_supports("avxvnni")
#elif defined(NNC_SIMD_NEON) && defined(__ARM_FEATURE_DOTPROD)
#define NNC_BYTE_DOT true
#elif defined(NNC_SIMD_NEON) && defined(__linux__)
// <sys/auxv.h> is no standard header. This is its getauxval(AT_HWCAP) & HWCAP_ASIMDDP.
extern "C" unsigned long nnc_getauxval(unsigned long) __asm__("getauxval");
#define NNC_BYTE_DOT ((nnc_getauxval(16) & 1 << 20) != 0)
#endif

namespace nnc::kernels {
namespace {

using HalfWordVec = std::uint16_t __attribute__((vector_size(4 * kLanes)));
using ShortVec = std::int16_t __attribute__((vector_size(4 * kLanes)));

constexpr std::uint32_t kEachByte = 0x01010101;

NNC_INLINE UintVec load_words(const void* from) {
  UintVec words;
  __builtin_memcpy(&words, from, sizeof words);
  return words;
}

NNC_INLINE UintVec broadcast_word(const void* from) {
  std::uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return UintVec{} + word;
}

template <class T>
NNC_INLINE UintVec load_lanes(const T* from) {
  return bit_cast<UintVec>(load_integers(from));
}

// Adds the products of each lane's two signed halves. In assembly the sum keeps its register, which
// GCC otherwise spills.
template <bool kHasDot>
NNC_INLINE UintVec add_signed_pairs(UintVec sums, UintVec a, UintVec b) {
#if defined(NNC_SIMD_AVX2) || (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
  if constexpr (kHasDot && kLanes == 16) {
    __asm__("vpdpwssd %1, %2, %0" : "+v"(sums) : "v"(a), "v"(b));
  } else if constexpr (kHasDot) {
    __asm__("%{vex%} vpdpwssd %1, %2, %0" : "+x"(sums) : "x"(a), "x"(b));
  } else {
    UintVec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sums), "=&v"(products)
            : "v"(a), "v"(b));
  }
  return sums;
#elif defined(NNC_SIMD_SSE2)
  __asm__("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(sums), "+&x"(a) : "x"(b));
  return sums;
#elif defined(NNC_SIMD_NEON)
  UintVec low, high;
  __asm__("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
          : "=&w"(low), "=&w"(high)
          : "w"(a), "w"(b));
  return sums + low;
#elif defined(NNC_SIMD_WASM)
  return sums + bit_cast<UintVec>(
                    __builtin_wasm_dot_s_i32x4_i16x8(bit_cast<ShortVec>(a), bit_cast<ShortVec>(b)));
#else
  const auto low = [](UintVec v) { return bit_cast<IntVec>(v << 16) >> 16; };
  const auto high = [](UintVec v) { return bit_cast<IntVec>(v) >> 16; };
  return sums + bit_cast<UintVec>(low(a) * low(b)) + bit_cast<UintVec>(high(a) * high(b));
#endif
}

// The same, where each product fits in 16 bits.
NNC_INLINE UintVec add_small_pairs(UintVec sums, UintVec a, UintVec b) {
#if defined(NNC_SIMD_NEON)
  __asm__("sadalp %0.4s, %1.8h"
          : "+w"(sums)
          : "w"(bit_cast<HalfWordVec>(a) * bit_cast<HalfWordVec>(b)));
  return sums;
#else
  return add_signed_pairs<false>(sums, a, b);
#endif
}

// A word's bytes 0 and 2, and its bytes 1 and 3, as the halves of two lanes.
struct Pairs {
  UintVec even, odd;
};

struct PairedWeights {
  using Weights = Pairs;
  using Activations = Pairs;

  static NNC_INLINE Pairs load(const std::int8_t* from) {
    const auto bytes = bit_cast<HalfWordVec>(load_words(from));
    return {bit_cast<UintVec>(bit_cast<ShortVec>(bytes << 8) >> 8),
            bit_cast<UintVec>(bit_cast<ShortVec>(bytes) >> 8)};
  }
};

// A way for bytes takes them as unsigned or as signed, and can be told to read the other kind.
template <bool kTakesUnsigned>
class ByteInputs {
 public:
  using Input = std::uint8_t;
  static constexpr bool kIsUnsigned = kTakesUnsigned;

  // Returns what that adds to each activation.
  NNC_INLINE int read_as(bool is_signed) {
    if (is_signed != kIsUnsigned) return 0;
    flip_ = UintVec{} + kByteBias * kEachByte;
    return kIsUnsigned ? kByteBias : -kByteBias;
  }

 protected:
  UintVec flip_{};
};

struct BytePairs : PairedWeights, ByteInputs<true> {
  NNC_INLINE Pairs spread(const void* four) const {
    const UintVec bytes = broadcast_word(four) ^ flip_;
    return {bytes & kEvenBytes, bit_cast<UintVec>(bit_cast<HalfWordVec>(bytes) >> 8)};
  }
  NNC_INLINE Pairs gather(const Input* a, const Input* b, const Input* c) const {
    const UintVec flip = flip_ & kEvenBytes;
    return {(load_lanes(a) | load_lanes(c) << 16) ^ flip, load_lanes(b) ^ flip};
  }
  static NNC_INLINE UintVec add(UintVec sums, const Pairs& x, const Pairs& weights) {
    return add_small_pairs(add_small_pairs(sums, x.even, weights.even), x.odd, weights.odd);
  }

  static constexpr std::uint32_t kEvenBytes = 0x00ff00ff;
};

// For int16 activations. The first two that it spreads meet a word's even bytes.
template <bool kHasDot>
struct ShortPairs : PairedWeights {
  using Input = std::int16_t;

  static int read_as(bool /*is_signed*/) { return 0; }
  static NNC_INLINE Pairs spread(const Input* four) {
    return {broadcast_word(four), broadcast_word(four + 2)};
  }
  static NNC_INLINE Pairs gather(const Input* a, const Input* b, const Input* c) {
    return {(load_lanes(a) & 0xffff) | load_lanes(c) << 16, load_lanes(b)};
  }
  static NNC_INLINE UintVec add(UintVec sums, const Pairs& x, const Pairs& weights) {
    sums = add_signed_pairs<kHasDot>(sums, x.even, weights.even);
    return add_signed_pairs<kHasDot>(sums, x.odd, weights.odd);
  }
};

#ifdef NNC_BYTE_DOT
// Each lane's first three bytes come from the three arrays. Its last byte is any number.
NNC_INLINE UintVec interleave_bytes(const std::uint8_t* a, const std::uint8_t* b,
                                    const std::uint8_t* c) {
#if defined(NNC_SIMD_AVX512)
  // Each quarter takes its four bytes of each array, and transposes them.
  using Quarter = const char(*)[sizeof(UintVec) / 4];
  const UintVec quarters{0, 4, 16, 0, 1, 5, 17, 0, 2, 6, 18, 0, 3, 7, 19, 0};
  const UintVec bytes =
      UintVec{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3} * kEachByte + 0x080400;
  UintVec words, last;
  __asm__(
      "vmovdqu32 %2, %x0\n\tvinserti32x4 $1, %3, %t0, %t0\n\tvmovdqu32 %4, %x1\n\t"
      "vpermt2d %1, %5, %0\n\tvpshufb %6, %0, %0"
      : "=&v"(words), "=&v"(last)
      : "m"(*reinterpret_cast<Quarter>(a)), "m"(*reinterpret_cast<Quarter>(b)),
        "m"(*reinterpret_cast<Quarter>(c)), "v"(quarters), "v"(bytes));
  return words;
#else
  return load_lanes(a) | load_lanes(b) << 8 | load_lanes(c) << 16;
#endif
}

#if defined(NNC_SIMD_NEON)
constexpr bool kDotTakesUnsigned = false;
#else
constexpr bool kDotTakesUnsigned = true;
#endif

// By AVX-512 VNNI, AVX-VNNI or NEON's dot product.
struct ByteQuads : ByteInputs<kDotTakesUnsigned> {
  using Weights = UintVec;
  using Activations = UintVec;

  static NNC_INLINE UintVec load(const std::int8_t* from) { return load_words(from); }
  NNC_INLINE UintVec spread(const void* four) const { return broadcast_word(four) ^ flip_; }
  NNC_INLINE UintVec gather(const Input* a, const Input* b, const Input* c) const {
    return interleave_bytes(a, b, c) ^ flip_;
  }
  static NNC_INLINE UintVec add(UintVec sums, UintVec x, UintVec weights) {
#if defined(NNC_SIMD_AVX512)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
#elif defined(NNC_SIMD_AVX2)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(weights));
#elif defined(__ARM_FEATURE_DOTPROD)
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(weights));
#else
    // The same as a number, since the assembler takes no instruction that its flags leave out.
    __asm__(
        ".irp "
        "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnnc_v\\n, \\n\n"
        ".endr\n"
        ".inst 0x4e809400 | .Lnnc_%0 | (.Lnnc_%1 << 5) | (.Lnnc_%2 << 16)"
        : "+w"(sums)
        : "w"(x), "w"(weights));
#endif
    return sums;
  }
};
#endif

// These call `use` with this machine's best way.
template <class Use>
NNC_INLINE void with_byte_way(const Use& use) {
#ifdef NNC_BYTE_DOT
  if (NNC_BYTE_DOT) return use(ByteQuads{});
#endif
  use(BytePairs{});
}

template <class Input, class Use>
NNC_INLINE void with_way_for(const Use& use) {
  if constexpr (sizeof(Input) == 1) {
    with_byte_way(use);
  } else {
#if defined(NNC_BYTE_DOT) && defined(NNC_SIMD_AVX)
    if (NNC_BYTE_DOT) return use(ShortPairs<true>{});
#endif
    use(ShortPairs<false>{});
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_BYTE_PRODUCTS_H_
