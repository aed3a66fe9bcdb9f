// Casts between float32 and float16 or bfloat16, in vectors. They round as kernels/narrow.h does.
#ifndef NNC_KERNELS_HALVES_H_
#define NNC_KERNELS_HALVES_H_

#include "kernels/map.h"
#include "kernels/weights.h"

namespace nnc::kernels {
namespace {

constexpr std::uint32_t kFloatInfinityBits = 0x7f800000, kFloatSignBit = 0x80000000;
constexpr std::uint32_t kHalfNanBits = 0x7fff;

// Drops the low bits, and rounds a tie to even.
template <int kBits>
NNC_INLINE UintVec round_off(UintVec bits) {
  return (bits + ((1u << (kBits - 1)) - 1) + (bits >> kBits & 1)) >> kBits;
}

// These take the bits of a magnitude that is a number.
NNC_INLINE UintVec nearest_half(UintVec magnitude, BF16) { return round_off<16>(magnitude); }

NNC_INLINE UintVec nearest_half(UintVec magnitude, F16) {
  constexpr std::uint32_t kRebias = (127 - 15) << 23, kSmallestNormal = kRebias + (1 << 23);
  constexpr std::uint32_t kInfinity = 0x7c00;
  // Floats just above one half lie as far apart as the subnormal halves do.
  const UintVec subnormal =
      bit_cast<UintVec>(bit_cast<Vec>(magnitude) + 0.5f) - bit_cast<UintVec>(splat(0.5f));
  const UintVec code = magnitude < kSmallestNormal ? subnormal : round_off<13>(magnitude - kRebias);
  return code < kInfinity ? code : UintVec{} + kInfinity;
}

template <class Half>
NNC_INLINE void round_lanes(const float* from, Half* to) {
  using HalfVec = std::uint16_t __attribute__((vector_size(2 * kLanes)));
  const UintVec bits = bit_cast<UintVec>(load(from)), magnitude = bits & ~kFloatSignBit;
  const UintVec code =
      magnitude > kFloatInfinityBits ? UintVec{} + kHalfNanBits : nearest_half(magnitude, Half{});
  const HalfVec halves = __builtin_convertvector(code | (bits & kFloatSignBit) >> 16, HalfVec);
  __builtin_memcpy(to, &halves, sizeof halves);
}

template <class Half>
NNC_INLINE void widen_lanes(const Half* from, float* to) {
  store(to, load_weights(from));
}

template <class From, class To, void (*kConvert)(const From*, To*)>
bool convert_lanes(const MapArgs&, void* out, const void* const* in, Index n) {
  const From* from = static_cast<const From*>(in[0]);
  To* to = static_cast<To*>(out);
  for (; n >= kLanes; n -= kLanes, from += kLanes, to += kLanes) kConvert(from, to);
  if (n == 0) return true;
  From last[kLanes] = {};
  To converted[kLanes];
  __builtin_memcpy(last, from, n * sizeof(From));
  kConvert(last, converted);
  __builtin_memcpy(to, converted, n * sizeof(To));
  return true;
}

template <class Half>
void cast_from_halves(const MapArgs& args) {
  map_flat(args, {{sizeof(float), sizeof(Half)}}, convert_lanes<Half, float, widen_lanes<Half>>);
}

template <class Half>
void cast_to_halves(const MapArgs& args) {
  map_flat(args, {{sizeof(Half), sizeof(float)}}, convert_lanes<float, Half, round_lanes<Half>>);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_HALVES_H_
