// Scales a block of sums in float32, to the bits that integer_epilogue.h gives.
#ifndef NNC_KERNELS_MICRO_SCALING_H_
#define NNC_KERNELS_MICRO_SCALING_H_

#include "kernels/micro_block.h"

namespace nnc::kernels {
namespace {

// With kRounder added, floats are in the order of their bits, which are quicker to clamp. The
// offset makes the bits of a NaN wrap round to below those of any bound.
struct RoundedBounds {
  static constexpr std::int32_t kNanOffset = (1 << 23) - 1;

  NNC_INLINE explicit RoundedBounds(const Narrowing& to)
      : to_result(static_cast<std::int32_t>(to.zero) - bit_cast<std::int32_t>(kRounder) -
                  kNanOffset),
        low(static_cast<std::int32_t>(to.low) - to_result),
        high(static_cast<std::int32_t>(to.high) - to_result) {}

  std::int32_t to_result, low, high;
};

// The product is rounded before the sum, as on machines that cannot fuse them.
NNC_INLINE float scaled_sum(std::int32_t sum, float scale, float addend) {
#if defined(NNC_DSP) && defined(__ARM_FP)
  float product = static_cast<float>(sum) * scale;
  __asm__("" : "+t"(product));
  return product + addend;
#else
  return unfused(splat(static_cast<float>(sum) * scale))[0] + addend;
#endif
}

// `Out` is float, or an integer of 8 or 16 bits.
template <class Out>
void scale_columns(const BlockResults& block, Index first) {
  const Index *places = block.places, *end = places + block.rows, width = block.width;
  const float *scales = block.how.scales + block.multiplier, *addends = block.how.addends;
  if (addends) addends += block.multiplier;
  const RoundedBounds bounds(sizeof(Out) < sizeof(float) ? block.how.narrowing : Narrowing{});
  Out* out = static_cast<Out*>(block.out) + block.column;
  const std::int32_t* sums = block.sums;
  for (Index column = first, columns = block.columns; column < columns; ++column) {
    const float scale = scales[column], addend = addends ? addends[column] : 0;
    const std::int32_t* sum = sums + column;
    const Index* place = places;
    do {
      const float real = scaled_sum(*sum, scale, addend);
      if constexpr (sizeof(Out) == sizeof(float)) {
        (out + column)[*place] = real;
      } else {
        const std::int32_t bits =
            wrapping_sum(bit_cast<std::int32_t>(real + kRounder), RoundedBounds::kNanOffset);
        (out + column)[*place] =
            static_cast<Out>(clamped(bits, bounds.low, bounds.high) + bounds.to_result);
      }
      sum += width;
    } while (++place != end);
  }
}

#if defined(NNC_SIMD_HELIUM) && defined(NNC_HELIUM)
// Four columns at a time.
template <Index kWidth, class Out>
void scale_block(const BlockResults& block) {
  using namespace helium;  // NOLINT(google-build-using-namespace)
  const auto by_column = [&](const float* values, Index first) {
    return load(reinterpret_cast<const std::int32_t*>(values) + block.multiplier + first);
  };
  const RoundedBounds bounds(sizeof(Out) < sizeof(float) ? block.how.narrowing : Narrowing{});
  const Words low = repeat(bounds.low), high = repeat(bounds.high);
  const Index whole = block.columns & -kWords;
  for (Index first = 0; first < whole; first += kWords) {
    const Words scales = by_column(block.how.scales, first);
    const Words addends = block.how.addends ? by_column(block.how.addends, first) : repeat(0);
    Out* out = static_cast<Out*>(block.out) + block.column + first;
    const std::int32_t* sums = block.sums + first;
    const Index* place = block.places;
    for (Index rows = block.rows; rows > 0; --rows) {
      Words y = float_sum(float_product(to_floats(load_and_step<kWidth>(sums)), scales), addends);
      if constexpr (sizeof(Out) < sizeof(float)) {
        y = plus(float_sum(y, repeat(bit_cast<std::int32_t>(kRounder))), RoundedBounds::kNanOffset);
        y = plus(smaller(larger(y, low), high), bounds.to_result);
      }
      store_low_bits(out + *place++, y);
    }
  }
  if (whole < block.columns) scale_columns<Out>(block, whole);
}
#else
template <Index, class Out>
void scale_block(const BlockResults& block) {
  scale_columns<Out>(block, 0);
}
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_SCALING_H_
