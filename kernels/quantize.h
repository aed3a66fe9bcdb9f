// Between float32 and 8-bit integers. The operands are x, a scale and a float32 zero point.
#ifndef NNC_KERNELS_QUANTIZE_H_
#define NNC_KERNELS_QUANTIZE_H_

#include "kernels/map.h"
#include "kernels/vector_math.h"

namespace nnc::kernels {
namespace {

// Compilers turn a loop of this fixed length into good widening and narrowing instructions.
constexpr Index kQuantizeBlock = 32;

// A half ends in a zero bit, and what lies just below it in a one. So this moves only halves.
NNC_INLINE Vec away_from_halves(Vec x) {
  constexpr float kBeyondBytes = 1024;  // infinity would become NaN
  return bit_cast<Vec>(bit_cast<UintVec>(at_most(x, splat(kBeyondBytes))) | 1);
}

template <class Byte, bool kHalvesAway>
NNC_INLINE void quantize_block(Byte* out, const float* x, const float* scale, const float* zero) {
  constexpr float kLowest = static_cast<Byte>(-1) < 0 ? -128 : 0;
  constexpr float kRounder = 3 << (kFloatMantissaBits - 1);  // leaves the integer in the low bits
  std::uint32_t words[kQuantizeBlock];
  NNC_UNROLL
  for (Index i = 0; i < kQuantizeBlock; i += kLanes) {
    const Vec steps = load(x + i) / load(scale + i);
    const Vec rounded = (kHalvesAway ? away_from_halves(steps) : steps) + kRounder;
    // With the operands this way round, NaN gives the lowest value.
    const Vec raised = at_least(splat(kRounder + kLowest), rounded + load(zero + i));
    const Vec limited = at_most(raised, splat(kRounder + kLowest + 255));
    __builtin_memcpy(words + i, &limited, sizeof limited);
  }
  for (Index i = 0; i < kQuantizeBlock; ++i) out[i] = static_cast<Byte>(words[i]);
}

template <class Byte>
NNC_INLINE void dequantize_block(float* out, const Byte* x, const float* scale, const float* zero) {
  float values[kQuantizeBlock];
  for (Index i = 0; i < kQuantizeBlock; ++i) values[i] = x[i];
  NNC_UNROLL
  for (Index i = 0; i < kQuantizeBlock; i += kLanes)
    store(out + i, (load(values + i) - load(zero + i)) * load(scale + i));
}

template <class To, class From, void (*kBlock)(To*, const From*, const float*, const float*)>
bool rescale_flat(const MapArgs&, void* to, const void* const* in, Index n) {
  To* out = static_cast<To*>(to);
  const From* x = static_cast<const From*>(in[0]);
  const float* scale = static_cast<const float*>(in[1]);
  const float* zero = static_cast<const float*>(in[2]);
  Index i = 0;
  for (; i + kQuantizeBlock <= n; i += kQuantizeBlock) kBlock(out + i, x + i, scale + i, zero + i);
  if (i == n) return true;

  struct {
    To out[kQuantizeBlock];
    From x[kQuantizeBlock];
    float scale[kQuantizeBlock], zero[kQuantizeBlock];
  } tail{};
  __builtin_memcpy(tail.x, x + i, (n - i) * sizeof(From));
  __builtin_memcpy(tail.scale, scale + i, (n - i) * sizeof(float));
  __builtin_memcpy(tail.zero, zero + i, (n - i) * sizeof(float));
  kBlock(tail.out, tail.x, tail.scale, tail.zero);
  __builtin_memcpy(out + i, tail.out, (n - i) * sizeof(To));
  return true;
}

// options[0] says whether halves go away from zero, or else to the even neighbour.
template <class Byte>
void quantize(const MapArgs& args) {
  map_flat(args, {{1, 4, 4, 4}},
           args.options[0] ? rescale_flat<Byte, float, quantize_block<Byte, true>>
                           : rescale_flat<Byte, float, quantize_block<Byte, false>>);
}

template <class Byte>
void dequantize(const MapArgs& args) {
  map_flat(args, {{4, 1, 4, 4}}, rescale_flat<float, Byte, dequantize_block<Byte>>);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_QUANTIZE_H_
