// Fixed-point multipliers on a 32-bit core, with the results of the Rescaler in integer_lanes.h.
#ifndef NNC_KERNELS_MICRO_RESCALER_H_
#define NNC_KERNELS_MICRO_RESCALER_H_

#include "kernels/cortex_m.h"
#include "kernels/integer_lanes.h"

namespace nnc::kernels {
namespace {

// Every multiplier but zero has at least this one. It stands for 2^(shift - 1).
constexpr std::int32_t kLeastMantissa = 1 << (kMantissaBits - 1);

// Gives `use` the function that applies a multiplier. Those from 0 to 1/2 have their results in the
// high word of a product, and need no long shift.
template <class Use>
NNC_INLINE void with_rescaler(std::int32_t mantissa, std::int32_t shift, Rounding rounding,
                              Use use) {
  if (mantissa < 0 || (shift >= 0 && mantissa != 0)) {
    const Rescaler rescaler(splat_integer(mantissa), splat_integer(shift), rounding, 0);
    return use([&](std::int32_t x) { return rescaler.apply(splat_integer(x))[0]; });
  }
  const std::int32_t right = shift < 0 ? ~shift : 0;
  const std::uint32_t earlier = rounding == Rounding::twice ? 1U << kMantissaBits : 0;
  const std::uint32_t half = 1U << right;  // in steps of 2^31
  const std::int64_t nudge =
      std::int64_t{half >> 1} << 32 | ((half << kMantissaBits) + earlier / 2);
  const auto high = [=](std::int64_t x) { return static_cast<std::int32_t>(x >> 32) >> right; };
  if (rounding == Rounding::half_even) {
    return use([=](std::int32_t x) {
      const std::int64_t product = std::int64_t{x} * mantissa;
      return high(product + (nudge - (~high(product) & 1)));
    });
  }
  const std::uint32_t borrow = earlier + (rounding == Rounding::half_away ? 1 : 0);
  use([=](std::int32_t x) {
    return high(nudge - (borrow & (x >> 31)) + std::int64_t{x} * mantissa);
  });
}

#ifdef NNC_HELIUM
namespace helium {

// x * mantissas * 2^(right - 31). Each of `right` is negative, or for two roundings may be zero.
// Negative products may be one too high unless `kMindsNegatives`, which costs more.
template <Rounding kRounding, bool kMindsNegatives>
NNC_INLINE Words rescaled(Words x, Words mantissas, Words right) {
  if constexpr (kRounding == Rounding::twice) {
    const Words y = rounded_fraction_product(x, mantissas);
    return rounding_shift(kMindsNegatives ? saturating_sum(y, (y & right) >> 31) : y, right);
  } else if constexpr (kRounding == Rounding::half_away) {
    // Rounds the product's size, and gives it back its sign.
    const Words sign = (x ^ mantissas) >> 31;
    const Words size = rounding_shift(fraction_product(x, (mantissas ^ sign) - sign), right);
    return (size ^ sign) - sign;
  } else {
    return rounding_shift(fraction_product(x, mantissas), right);
  }
}

}  // namespace helium
#endif

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_RESCALER_H_
