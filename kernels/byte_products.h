// Exact sums of products of bytes, in vectors. A lane of the weights holds four consecutive
// unsigned bytes of one column, and a word of activations is repeated across the lanes.
//
// x86's multiply-add of byte pairs saturates, so it is not used: without a four-byte dot product,
// the even and the odd bytes are multiplied in turn, as 16-bit numbers.
#ifndef NNC_KERNELS_BYTE_PRODUCTS_H_
#define NNC_KERNELS_BYTE_PRODUCTS_H_

#include "kernels/simd.h"

namespace nnc::kernels {
namespace {

using HalfWordVec = std::uint16_t __attribute__((vector_size(4 * kLanes)));

// Bytes 0 and 2, or 1 and 3, of each lane, as its two halves.
template <int kParity>
NNC_INLINE UintVec alternate_bytes(UintVec bytes) {
  return kParity == 0 ? bytes & 0x00ff00ff : bit_cast<UintVec>(bit_cast<HalfWordVec>(bytes) >> 8);
}

// Adds the products of each lane's two halves, which are below 256. In assembly the sum keeps its
// register, which GCC otherwise spills.
NNC_INLINE UintVec add_pair_products(UintVec sums, UintVec a, UintVec b) {
#if defined(NNC_SIMD_AVX2) || (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
  UintVec products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
          : "+v"(sums), "=&v"(products)
          : "v"(a), "v"(b));
  return sums;
#elif defined(NNC_SIMD_SSE2)
  __asm__("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(sums), "+&x"(a) : "x"(b));
  return sums;
#elif defined(NNC_SIMD_NEON)
  __asm__("uadalp %0.4s, %1.8h"
          : "+w"(sums)
          : "w"(bit_cast<HalfWordVec>(a) * bit_cast<HalfWordVec>(b)));
  return sums;
#else
  return sums + (a & 0xffff) * (b & 0xffff) + (a >> 16) * (b >> 16);
#endif
}

// Where the target may have a four-byte dot product, NNC_BYTE_DOT says whether this machine does.
// kDotOffset is what that instruction wants subtracted from an unsigned activation.
#if defined(NNC_SIMD_AVX512)
#define NNC_BYTE_DOT __builtin_cpu_supports("avx512vnni")
constexpr std::uint32_t kDotOffset = 128;
NNC_INLINE UintVec add_quad_products(UintVec sums, UintVec activations, UintVec weights) {
  __asm__("vpdpbusd %1, %2, %0" : "+v"(sums) : "v"(activations), "v"(weights));
  return sums;
}
#elif defined(NNC_SIMD_AVX2) && (defined(__AVXVNNI__) || !defined(__clang__))
#if defined(__AVXVNNI__)
#define NNC_BYTE_DOT true
#else
#define NNC_BYTE_DOT __builtin_cpu_supports("avxvnni")
#endif
constexpr std::uint32_t kDotOffset = 128;
NNC_INLINE UintVec add_quad_products(UintVec sums, UintVec activations, UintVec weights) {
  __asm__("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sums) : "x"(activations), "x"(weights));
  return sums;
}
#elif defined(NNC_SIMD_NEON) && defined(__ARM_FEATURE_DOTPROD)
#define NNC_BYTE_DOT true
constexpr std::uint32_t kDotOffset = 0;
NNC_INLINE UintVec add_quad_products(UintVec sums, UintVec activations, UintVec weights) {
  __asm__("udot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(activations), "w"(weights));
  return sums;
}
#endif

// A way to multiply: in `kPasses` passes over the depth, each on its own share of every four bytes.
struct PairProducts {
  static constexpr int kPasses = 2;
  static constexpr std::uint32_t kOffset = 0;

  template <int kPass>
  static NNC_INLINE UintVec share(UintVec bytes) {
    return alternate_bytes<kPass>(bytes);
  }
  static NNC_INLINE UintVec add(UintVec sums, UintVec activations, UintVec weights) {
    return add_pair_products(sums, activations, weights);
  }
};

#ifdef NNC_BYTE_DOT
struct QuadProducts {
  static constexpr int kPasses = 1;
  static constexpr std::uint32_t kOffset = kDotOffset;

  template <int kPass>
  static NNC_INLINE UintVec share(UintVec bytes) {
    return bytes;
  }
  static NNC_INLINE UintVec add(UintVec sums, UintVec activations, UintVec weights) {
    return add_quad_products(sums, activations, weights);
  }
};
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_BYTE_PRODUCTS_H_
