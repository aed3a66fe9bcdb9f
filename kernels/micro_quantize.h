// kernels/quantize.h for microcontrollers, where a flat array has one scale and one zero point.
// Those stay in registers, and nothing is staged on the stack.
#ifndef NNC_KERNELS_MICRO_QUANTIZE_H_
#define NNC_KERNELS_MICRO_QUANTIZE_H_

#include "kernels/micro_scaling.h"
#include "kernels/quantize.h"

namespace nnc::kernels {
namespace {

struct EvenCodingArgs {
  const void* x;
  const float *scale, *zero;
  void* out;
  Index count;
  Index halves_away;
  NNC_FIELDS(x, scale, zero, out, count, halves_away)
};

NNC_INLINE Vec quotients(Vec x, float divisor) {
#if defined(NNC_SIMD_HELIUM)
  // It has no division of vectors, and GCC takes the lanes' through memory.
  register Vec lanes __asm__("q0") = x;
  __asm__(".irp lane, s0, s1, s2, s3\n vdiv.f32 \\lane, \\lane, %1\n .endr"
          : "+&w"(lanes)
          : "t"(divisor));
  return lanes;
#elif NNC_LANES == 1
  return Vec{x[0] / divisor};
#else
  return x / divisor;
#endif
}

template <class T>
NNC_INLINE IntVec nearest_codes(Vec steps, float zero) {
#if NNC_LANES == 1 && defined(NNC_DSP)
  const RoundedBounds bounds{Narrowing{}};
  const auto bits = bit_cast<std::int32_t>(steps[0] + kRounder + zero);
  const std::int32_t code =
      dsp::saturating_sum(wrapping_sum(bits, RoundedBounds::kNanOffset), bounds.to_result);
  return IntVec{dsp::saturated<T>(code)};
#else
  return round_steps<T>(steps, Vec{} + zero);
#endif
}

// Calls visit(first, remaining) for each vector. For whole ones that is a constant.
template <class Visit>
NNC_INLINE void for_each_start(Index count, Visit visit) {
  const Index whole = count & -kLanes;
  for (Index first = 0; first < whole; first += kLanes) visit(first, kLanes);
  if (whole < count) visit(whole, count - whole);
}

template <class T, bool kHalvesAway>
NNC_INLINE void quantize_all(const EvenCodingArgs& args) {
  const auto* x = static_cast<const float*>(args.x);
  auto* out = static_cast<T*>(args.out);
  const float scale = *args.scale, zero = *args.zero;
  for_each_start(
      args.count, [&](Index i, Index left) __attribute__((always_inline)) {
        const Vec steps = quotients(load_up_to(x + i, left), scale);
        store_integers(out + i,
                       nearest_codes<T>(kHalvesAway ? away_from_halves(steps) : steps, zero), left);
      });
}

template <class T>
void quantize_evenly(const EvenCodingArgs& args) {
  args.halves_away ? quantize_all<T, true>(args) : quantize_all<T, false>(args);
}

template <class T>
void dequantize_evenly(const EvenCodingArgs& args) {
  const auto* x = static_cast<const T*>(args.x);
  auto* out = static_cast<float*>(args.out);
  const Vec scale = splat(*args.scale), zero = splat(*args.zero);
  for_each_start(
      args.count, [&](Index i, Index left) __attribute__((always_inline)) {
        store_up_to(out + i,
                    (to_floats(bit_cast<UintVec>(load_integers(x + i, left))) - zero) * scale,
                    left);
      });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_QUANTIZE_H_
