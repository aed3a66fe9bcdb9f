// Integers of any width in 32-bit lanes: loading them, rescaling them and storing them.
#ifndef NNC_KERNELS_INTEGER_LANES_H_
#define NNC_KERNELS_INTEGER_LANES_H_

#include "kernels/cortex_m.h"
#include "kernels/fixed_point.h"
#include "kernels/simd.h"

#if defined(NNC_SIMD_AVX512) || defined(NNC_SIMD_AVX2)
#define NNC_SIMD_AVX
#endif

namespace nnc::kernels {
namespace {

// Added to a float32, it leaves the nearest integer in the low bits. Halves go to the even one.
[[maybe_unused]] constexpr float kRounder = 3 << 22;

template <class T>
struct Packed {
  typedef T Lanes __attribute__((vector_size(sizeof(T) * kLanes)));  // NOLINT(modernize-use-using)
};

template <class T>
NNC_INLINE IntVec load_integers(const T* from) {
#if NNC_LANES == 1
  return IntVec{*from};
#elif defined(NNC_SIMD_HELIUM)
  return helium::load(from);
#endif
  typename Packed<T>::Lanes narrow;
  __builtin_memcpy(&narrow, from, sizeof narrow);
#if defined(NNC_SIMD_AVX) && !defined(__clang__)  // GCC widens in several steps
  constexpr bool kIsSigned = static_cast<T>(-1) < 0;
  const auto& memory = *reinterpret_cast<const char(*)[sizeof narrow]>(from);
  IntVec wide;
  if constexpr (sizeof(T) == 1 && kIsSigned) __asm__("vpmovsxbd %1, %0" : "=v"(wide) : "m"(memory));
  if constexpr (sizeof(T) == 1 && !kIsSigned)
    __asm__("vpmovzxbd %1, %0" : "=v"(wide) : "m"(memory));
  if constexpr (sizeof(T) == 2 && kIsSigned) __asm__("vpmovsxwd %1, %0" : "=v"(wide) : "m"(memory));
  if constexpr (sizeof(T) == 2 && !kIsSigned)
    __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "m"(memory));
  if constexpr (sizeof(T) <= 2) return wide;
#endif
  return __builtin_convertvector(narrow, IntVec);
}

// The lanes past `remaining` are zero, and their memory is not touched.
template <class T>
NNC_INLINE IntVec load_integers(const T* from, Index remaining) {
  if (__builtin_expect(remaining >= kLanes, 1)) return load_integers(from);
  IntVec v{};
#if defined(NNC_SIMD_AVX512) && defined(__AVX512BW__)
  const std::uint64_t mask = (std::uint64_t{1} << remaining * sizeof(T)) - 1;
  __asm__("vmovdqu8 (%1), %0%{%2%}" : "+v"(v) : "r"(from), "Yk"(mask) : "memory");
  T whole[sizeof v / sizeof(T)];
  __builtin_memcpy(whole, &v, sizeof v);
  return load_integers(whole);
#else
  for (Index i = 0; i < remaining; ++i) v = first_lanes(i) ? v : IntVec{} + from[i];
  return v & first_lanes(remaining);
#endif
}

NNC_INLINE Vec to_floats(UintVec integers) {
#if defined(NNC_SIMD_HELIUM)  // GCC converts one lane at a time
  return bit_cast<Vec>(helium::to_floats(bit_cast<IntVec>(integers)));
#else
  return __builtin_convertvector(bit_cast<IntVec>(integers), Vec);
#endif
}

// Stores the low bits of up to `remaining` lanes.
template <class T>
NNC_INLINE void store_integers(T* to, IntVec v, Index remaining) {
  if constexpr (sizeof(T) == 4) {
    store_up_to(reinterpret_cast<float*>(to), bit_cast<Vec>(v), remaining);
  } else {
#if NNC_LANES == 1
    if (remaining > 0) *to = static_cast<T>(v[0]);
#elif defined(NNC_SIMD_HELIUM)
    remaining >= kLanes ? helium::store_low_bits(to, v) : helium::store_low_bits(to, v, remaining);
#elif defined(NNC_SIMD_AVX512)
    // Narrowing on the way to memory is slow, and a mask takes time too.
    typename Packed<T>::Lanes narrow;
    if constexpr (sizeof(T) == 1) __asm__("vpmovdb %1, %0" : "=v"(narrow) : "v"(v));
    if constexpr (sizeof(T) == 2) __asm__("vpmovdw %1, %0" : "=v"(narrow) : "v"(v));
    if (remaining >= kLanes) {
      __builtin_memcpy(to, &narrow, sizeof narrow);
    } else if (remaining == kLanes / 2) {
      __builtin_memcpy(to, &narrow, sizeof narrow / 2);
    } else if constexpr (sizeof(T) == 1) {
      __builtin_ia32_pmovdb512mem_mask(reinterpret_cast<Packed<char>::Lanes*>(to), v,
                                       (1 << remaining) - 1);
    } else {
      __builtin_ia32_pmovdw512mem_mask(reinterpret_cast<Packed<std::int16_t>::Lanes*>(to), v,
                                       (1 << remaining) - 1);
    }
#else
    const auto halves = __builtin_convertvector(v, Packed<std::int16_t>::Lanes);
    const auto narrow = __builtin_convertvector(halves, typename Packed<T>::Lanes);
    if (remaining >= kLanes) {
      __builtin_memcpy(to, &narrow, sizeof narrow);
    } else {
      __builtin_memcpy(to, &narrow, remaining * sizeof(T));
    }
#endif
  }
}

// Multiplies each lane by mantissa * 2^(shift - 31), for a shift from -31 to 30, and adds `zero`.
// The product must fit in 32 bits.
class Rescaler {
 public:
  NNC_INLINE Rescaler(IntVec mantissas, IntVec shifts, Rounding rounding, Index zero)
      : high_shifts_(-1 - shifts),
        to_even_(rounding == Rounding::half_even),
        shrinks_(all_negative(shifts)) {
    constexpr std::uint64_t kFirstRounding = std::uint64_t{1} << kMantissaBits;
    NNC_UNROLL
    for (int i = 0; i < kParts; ++i) {
      mantissas_[i] = part(mantissas, i);
      shifts_[i] = part(kMantissaBits - shifts, i) & 0xffffffff;
      const std::uint64_t first = rounding == Rounding::twice ? kFirstRounding : 0;
      const Wide earlier = shifts_[i] > kMantissaBits ? Wide{} + first : Wide{};
      nudges_[i] = ((Wide{} + 1) << (shifts_[i] - 1)) + (earlier >> 1) - (to_even_ ? 1 : 0);
      borrows_[i] = earlier + (rounding == Rounding::half_away ? 1 : 0);
    }
    zero_ = UintVec{} + static_cast<std::uint32_t>(zero);
  }

  // Unless `kExact`, which costs more, halves go up, and only a rounding that does so for positive
  // products may be given.
  template <bool kExact = true>
  NNC_INLINE IntVec apply(IntVec x) const {
    Wide sums[kParts];
    NNC_UNROLL
    for (int i = 0; i < kParts; ++i) {
      const Wide product = multiply(part(x, i), mantissas_[i]);
      sums[i] = product + nudges_[i];
      if (kExact && __builtin_expect(to_even_, 0)) {
        sums[i] += product >> shifts_[i] & 1;
      } else if (kExact) {
        sums[i] = bit_cast<SignedWide>(product) < 0 ? sums[i] - borrows_[i] : sums[i];
      }
    }
    if (__builtin_expect(shrinks_, 1)) {
      return bit_cast<IntVec>(bit_cast<UintVec>(high_halves(sums) >> high_shifts_) + zero_);
    }
    NNC_UNROLL
    for (int i = 0; i < kParts; ++i) {
      sums[i] = bit_cast<Wide>(bit_cast<SignedWide>(sums[i]) >> bit_cast<SignedWide>(shifts_[i]));
    }
    return bit_cast<IntVec>(join(sums) + zero_);
  }

 private:
  // A vector is worked on in parts with 64-bit lanes, each with a lane of it in its low half.
#if defined(NNC_SIMD_AVX) || defined(NNC_SIMD_NEON)
  static constexpr int kParts = 2;
  using Wide = std::uint64_t __attribute__((vector_size(sizeof(IntVec))));
  using SignedWide = std::int64_t __attribute__((vector_size(sizeof(IntVec))));

  static NNC_INLINE Wide part(IntVec v, int i) { return bit_cast<Wide>(v) >> (32 * i); }
  static NNC_INLINE UintVec join(const Wide (&parts)[kParts]) {
    return bit_cast<UintVec>((parts[0] & 0xffffffff) | (parts[1] << 32));
  }
  static NNC_INLINE IntVec high_halves(const Wide (&parts)[kParts]) {
#if defined(NNC_SIMD_AVX512)
    auto halves = bit_cast<IntVec>(parts[1]);
    __asm__("vpshufd $0xf5, %1, %0%{%2%}"
            : "+v"(halves)
            : "v"(parts[0]), "Yk"(std::uint16_t{0x5555}));
    return halves;
#else
    return bit_cast<IntVec>(parts[0] >> 32 | (parts[1] & ~std::uint64_t{0xffffffff}));
#endif
  }
  static NNC_INLINE bool all_negative(IntVec v) {
#if defined(NNC_SIMD_AVX512)
    constexpr int kLess = 1;
    return __builtin_ia32_cmpd512_mask(v, IntVec{}, kLess, 0xffff) == 0xffff;
#elif defined(NNC_SIMD_AVX2)
    return __builtin_ia32_movmskps256(bit_cast<Vec>(v)) == 0xff;
#else
    return (v[0] & v[1] & v[2] & v[3]) < 0;
#endif
  }
  static NNC_INLINE Wide multiply(Wide a, Wide b) {
    Wide product;
#if defined(NNC_SIMD_NEON)
    const auto low = [](Wide v) {
      using Halves = std::uint32_t __attribute__((vector_size(sizeof(Wide) / 2)));
      return __builtin_convertvector(v, Halves);
    };
    __asm__("smull %0.2d, %1.2s, %2.2s" : "=w"(product) : "w"(low(a)), "w"(low(b)));
#else
    __asm__("vpmuldq %2, %1, %0" : "=v"(product) : "v"(a), "v"(b));
#endif
    return product;
  }
#else
  static constexpr int kParts = kLanes;
  using Wide = std::uint64_t;
  using SignedWide = std::int64_t;

  static NNC_INLINE Wide part(IntVec v, int i) { return static_cast<std::uint32_t>(v[i]); }
  static NNC_INLINE UintVec join(const Wide (&parts)[kParts]) {
    UintVec v{};
    NNC_UNROLL
    for (int i = 0; i < kParts; ++i) v[i] = static_cast<std::uint32_t>(parts[i]);
    return v;
  }
  // Scalars shift 64 bits as quickly.
  static NNC_INLINE IntVec high_halves(const Wide (&)[kParts]) { return IntVec{}; }
  static NNC_INLINE bool all_negative(IntVec) { return false; }
  static NNC_INLINE Wide multiply(Wide a, Wide b) {
    return SignedWide{static_cast<std::int32_t>(a)} * static_cast<std::int32_t>(b);
  }
#endif

  Wide mantissas_[kParts], shifts_[kParts], nudges_[kParts], borrows_[kParts];
  UintVec zero_;
  IntVec high_shifts_;
  bool to_even_;
  bool shrinks_;  // every lane, so that a result lies in the high half of its product
};

// What follows a multiplier: the rounding, a zero point, the bounds and the bytes of a result.
struct Narrowing {
  Index rounding, zero, low, high, bytes;
  NNC_FIELDS(rounding, zero, low, high, bytes)

  NNC_INLINE Rescaler rescaler(IntVec mantissas, IntVec shifts) const {
    return {mantissas, shifts, static_cast<Rounding>(rounding), zero};
  }
  // Whether every half that is not clamped goes up.
  NNC_INLINE bool rounds_up() const {
    const auto how = static_cast<Rounding>(rounding);
    return how == Rounding::half_up || (how != Rounding::half_even && low >= zero);
  }
};

NNC_INLINE IntVec splat_integer(Index value) { return IntVec{} + static_cast<std::int32_t>(value); }

NNC_INLINE IntVec clamp_lanes(IntVec x, IntVec low, IntVec high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// Stores at element `at` of an array whose elements have this many bytes.
NNC_INLINE void store_integers(void* to, Index bytes, Index at, IntVec v, Index remaining) {
  if (bytes == 1) return store_integers(static_cast<std::int8_t*>(to) + at, v, remaining);
  if (bytes == 2) return store_integers(static_cast<std::int16_t*>(to) + at, v, remaining);
  store_integers(static_cast<std::int32_t*>(to) + at, v, remaining);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_LANES_H_
