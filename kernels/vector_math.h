// Elementary functions of float32 vectors. Each states its largest error in ULP, which holds with
// and without fused multiply-add, and gives what the C library does at NaN, zero and the
// infinities. The polynomials are minimax fits, with each coefficient rounded before the next was
// fitted.
#ifndef NNC_KERNELS_VECTOR_MATH_H_
#define NNC_KERNELS_VECTOR_MATH_H_

#include "kernels/simd.h"

namespace nnc::kernels {
namespace {

constexpr float kInfinity = __builtin_inff();
constexpr std::uint32_t kFloatSign = 0x80000000;
constexpr int kFloatMantissaBits = 23;
constexpr int kFloatBias = 127;
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
constexpr float kLn2High = 0.693359375f;
constexpr float kLn2Low = -2.12194440e-4f;

NNC_INLINE UintVec bits_of(Vec x) { return bit_cast<UintVec>(x); }

NNC_INLINE Vec abs(Vec x) {
  if constexpr (kLanes == 1) return Vec{__builtin_fabsf(x[0])};
  return bit_cast<Vec>(bits_of(x) & ~kFloatSign);
}

NNC_INLINE Vec clamp(Vec x, float low, float high) { return at_most(at_least(x, low), high); }

NNC_INLINE Vec with_sign_of(Vec x, Vec magnitude) {
  return bit_cast<Vec>(bits_of(magnitude) | (bits_of(x) & kFloatSign));
}

// Halves go to the even neighbour: the sum has no room for a fraction.
NNC_INLINE Vec round_even(Vec x) {
  constexpr float kWhole = 1 << kFloatMantissaBits;
  return abs(x) < kWhole ? with_sign_of(x, abs(x) + kWhole - kWhole) : x;
}

NNC_INLINE Vec floor(Vec x) {
  Vec nearest = round_even(x);
  return nearest > x ? nearest - 1 : nearest;
}

// Its coefficients run from the constant term up.
template <class... Rest>
NNC_INLINE Vec polynomial([[maybe_unused]] Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, first);
  }
}

// e^x as 2^n * (1 + excess), for |x| up to a few hundred.
struct SplitExp {
  Vec excess;
  UintVec biased_n;  // in its low bits

  // Zero for n = -127, and infinity for n = 128.
  NNC_INLINE Vec power() const { return bit_cast<Vec>(biased_n << kFloatMantissaBits); }
  NNC_INLINE Vec plus(float addend) const { return fma(power(), excess, add(power(), addend)); }
};

constexpr float kLog2E = 1.44269504f;
// A sum with it is whole, and has the biased exponent of 2^x in its low bits.
constexpr float kExponentRounder = (3 << (kFloatMantissaBits - 1)) + kFloatBias;

NNC_INLINE SplitExp split_exp(Vec x) {
  Vec shifted = fma(x, kLog2E, splat(kExponentRounder));
  Vec n = add(shifted, -kExponentRounder);
  Vec r = fma(n, -kLn2Low, fma(n, -kLn2High, x));
  Vec r2 = r * r;
  // Two short chains rather than one long one, since recurrent steps wait for the result.
  Vec high = fma(r2, 0.00138706458f, polynomial(r, 0.0416674353f, 0.00836625881f));
  Vec series = fma(r2, high, polynomial(r, 0.49999997f, 0.166665465f));
  return {fma(r2, series, r), bits_of(shifted)};
}

// 2 ULP, subnormal results included.
NNC_INLINE Vec exp(Vec x) {
  SplitExp e = split_exp(clamp(x, -104, 89));
  // 2^n may be out of range where the result is not, so it is applied in two halves.
  UintVec twice_biased = e.biased_n + kFloatBias;
  UintVec half = twice_biased >> 1;
  return (e.excess + 1) * bit_cast<Vec>(half << kFloatMantissaBits) *
         bit_cast<Vec>((twice_biased - half) << kFloatMantissaBits);
}

// For x <= 0. 2 ULP, but zero below e^-87.7, which spares masked softmax scores the slow
// subnormals.
NNC_INLINE Vec exp_of_negative(Vec x) { return split_exp(at_least(x, splat(-88))).plus(0); }

// 2^x for x from -127, which gives zero, to 0. 3 ULP, with six multiplications where e^x has ten.
NNC_INLINE Vec exp2_of_negative(Vec x) {
  const Vec shifted = add(x, kExponentRounder), f = x - add(shifted, -kExponentRounder);
  const Vec power = bit_cast<Vec>(bits_of(shifted) << kFloatMantissaBits);
  const Vec series =
      polynomial(f, 0.693147004f, 0.240222469f, 0.0555071123f, 0.00967129413f, 0.0013269406f);
  return fma(power, f * series, power);
}

// e^x - 1 for x <= 0. 2 ULP.
NNC_INLINE Vec expm1_of_negative(Vec x) { return split_exp(at_least(x, splat(-20))).plus(-1); }

// a / b, for b from 1 to e^kLargestExponent. A result below the normal numbers may be zero.
#if defined(NNC_SIMD_HELIUM)
// Helium cannot divide, and four scalar divisions take several times as long as this.
constexpr float kLargestExponent = 88;

NNC_INLINE Vec divide_by_large(Vec a, Vec b) {
  constexpr std::uint32_t kMirror = 0x7ef311c7;  // less b's bits, it is 1 / b within 5%
  Vec inverse;
  __asm__("vqsub.u32 %q0, %q1, %q2" : "=w"(inverse) : "w"(splat(bit_cast<float>(kMirror))), "w"(b));
  const Vec negated = -b;
  const Vec error = fma(negated, inverse, 1.0f);
  inverse = fma(inverse, fma(error, error, error), inverse);
  const Vec quotient = a * inverse;
  return fma(fma(negated, quotient, a), inverse, quotient);
}
#else
constexpr float kLargestExponent = 89;

NNC_INLINE Vec divide_by_large(Vec a, Vec b) { return a / b; }
#endif

// 3 ULP, and never past 1.
NNC_INLINE Vec tanh(Vec x) {
  Vec magnitude = at_most(abs(x), 10.0f);
  Vec t = split_exp(magnitude + magnitude).plus(-1);
  return with_sign_of(x, divide_by_large(t, add(t, 2)));
}

// 3 ULP, but a subnormal result may be zero.
NNC_INLINE Vec sigmoid(Vec x) {
  SplitExp e = split_exp(clamp(-x, -20, kLargestExponent));
  return divide_by_large(splat(1), fma(e.power(), add(e.excess, 1), 1.0f));
}

// k * tanh(k * x) for a power of two k, as a quotient of polynomials. It never passes k.
NNC_INLINE Vec tanh_by_quotient(Vec x, float k) {
  constexpr float kFlatFrom = 10.5f;  // where the quotient has passed 1
  const float k2 = k * k, k4 = k2 * k2, k6 = k4 * k2, k8 = k4 * k4;
  const Vec x2 = at_most(x * x, splat(kFlatFrom * kFlatFrom / k2)), x4 = x2 * x2;
  const Vec p = fma(x4, splat(1.39620795e-08f * k8),
                    polynomial(x2, 0.00352193858f * k4, 2.10437593e-05f * k6));
  const Vec q =
      fma(x4, splat(8.02389366e-07f * k6), polynomial(x2, 0.025977226f * k2, 0.000332875672f * k4));
  const Vec dividend = fma(x * x4, p, x * polynomial(x2, 1, 0.134032145f * k2));
  return clamp(dividend / fma(x4, q, polynomial(x2, 1 / k2, 0.467365384f)), -k, k);
}

// These two are ready in half the time of those above. The first is within 6 ULP. The second is
// within 3e-7, which suits a gate, and reaches 0 and 1.
NNC_INLINE Vec quick_tanh(Vec x) { return tanh_by_quotient(x, 1); }
NNC_INLINE Vec quick_sigmoid(Vec x) { return tanh_by_quotient(x, 0.5f) + 0.5f; }

// 2 ULP.
NNC_INLINE Vec log(Vec x) {
  constexpr std::uint32_t kSqrtHalf = 0x3f3504f3;
  constexpr std::uint32_t kMantissa = (1 << kFloatMantissaBits) - 1;
  IntVec subnormal = x < 0x1p-126f;
  // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  UintVec shifted = bits_of(subnormal ? x * 0x1p24f : x) - kSqrtHalf;
  IntVec exponent = (bit_cast<IntVec>(shifted) >> kFloatMantissaBits) - (subnormal & 24);
  Vec n = __builtin_convertvector(exponent, Vec);
  Vec f = bit_cast<Vec>((shifted & kMantissa) + kSqrtHalf) - 1;
  // log(1 + f) = 2 atanh(s), and 2s = f - s * f.
  Vec s = f / (f + 2);
  Vec s2 = s * s;
  Vec series = s2 * polynomial(s2, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
  Vec y = fma(n, splat(kLn2High), f + fma(s, series - f, n * kLn2Low));
  y = x < kInfinity ? y : x;
  return x <= 0 ? (x == 0 ? splat(-kInfinity) : splat(__builtin_nanf(""))) : y;
}

// log(1 + x) for x from 0 to 1. The second term restores what the sum rounded away.
NNC_INLINE Vec log1p(Vec x) {
  Vec sum = x + 1;
  return log(sum) + (x - (sum - 1)) / sum;
}

// Past this many standard deviations, normal_tail is zero.
constexpr float kNormalTailEnd = 6;

// The chance that a standard normal variable exceeds a >= 0, within 1e-7.
NNC_INLINE Vec normal_tail(Vec a) {
  Vec exponent = polynomial(at_most(a, splat(kNormalTailEnd)), -0.693147123f, -0.79788816f,
                            -0.318273395f, -0.0364726111f, 0.00503001129f, -0.000205212287f,
                            -8.05701857e-05f, 1.65671136e-05f, -1.03050968e-06f);
  return a >= kNormalTailEnd ? Vec{} : split_exp(exponent).plus(0);
}

// 2 ULP.
NNC_INLINE Vec erf(Vec x) {
  constexpr float kSqrt2 = 1.41421356f;
  Vec series = polynomial(x * x, 0.128379166f, -0.376126289f, 0.112836182f, -0.026855126f,
                          0.00519073382f, -0.000803076138f, 7.92036808e-05f);
  Vec outer = fma(normal_tail(abs(x) * kSqrt2), splat(-2), splat(1));
  return abs(x) < 1 ? fma(x, series, x) : with_sign_of(x, outer);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_VECTOR_MATH_H_
