// Elementwise arithmetic on quantized integers. Arrays are flat, and a result may lie over an
// operand whose elements have its size.
#ifndef NNC_KERNELS_REQUANTIZE_H_
#define NNC_KERNELS_REQUANTIZE_H_

#include "kernels/functions.h"
#include "kernels/integer_lanes.h"

namespace nnc::kernels {
namespace {

// Stands for ((values - zero) << headroom) * mantissa * 2^(shift - 31), or unless `is_scaled` for
// values - zero. Only bytes may be unsigned.
struct IntegerTerm {
  const void* values;
  Index bytes, is_signed;
  Index zero, is_scaled, headroom, mantissa, shift;
  NNC_FIELDS(values, bytes, is_signed, zero, is_scaled, headroom, mantissa, shift)
};

class TermReader {
 public:
  NNC_INLINE TermReader(const IntegerTerm& term, Index rounding)
      : term_(term),
        rescaler_(splat_integer(term.mantissa), splat_integer(term.shift),
                  static_cast<Rounding>(rounding), 0),
        only_shifts_(term.mantissa == kOneHalf && term.headroom + term.shift > 0),
        left_(static_cast<std::uint32_t>(term.headroom + (only_shifts_ ? term.shift - 1 : 0))) {}

  NNC_INLINE UintVec read(Index at, Index remaining) const {
    const UintVec x =
        bit_cast<UintVec>(raw(at, remaining)) - static_cast<std::uint32_t>(term_.zero);
    if (!term_.is_scaled) return x;
    return only_shifts_ ? x << left_
                        : bit_cast<UintVec>(rescaler_.apply(bit_cast<IntVec>(x << left_)));
  }

 private:
  static constexpr Index kOneHalf = Index{1} << (kMantissaBits - 1);

  template <class T>
  NNC_INLINE IntVec raw_as(Index at, Index remaining) const {
    return load_integers(static_cast<const T*>(term_.values) + at, remaining);
  }
  NNC_INLINE IntVec raw(Index at, Index remaining) const {
    if (term_.bytes == 2) return raw_as<std::int16_t>(at, remaining);
    if (term_.bytes == 4) return raw_as<std::int32_t>(at, remaining);
    return term_.is_signed ? raw_as<std::int8_t>(at, remaining)
                           : raw_as<std::uint8_t>(at, remaining);
  }

  const IntegerTerm term_;
  const Rescaler rescaler_;
  const bool only_shifts_;  // as the larger operand of a sum does
  const std::uint32_t left_;
};

struct RequantizeArgs {
  IntegerTerm a, b;
  Fn function;  // Sum, Sub or Prod of the two, or the Identity of `a`
  Index mantissa, shift;
  Narrowing narrowing;
  void* out;
  Index count;
  NNC_FIELDS(a, b, function, mantissa, shift, narrowing, out, count)
};

inline void requantize(const RequantizeArgs& args) {
  const Narrowing narrowing = args.narrowing;
  const TermReader a(args.a, narrowing.rounding), b(args.b, narrowing.rounding);
  const Rescaler rescaler =
      narrowing.rescaler(splat_integer(args.mantissa), splat_integer(args.shift));
  const IntVec low = splat_integer(narrowing.low), high = splat_integer(narrowing.high);
  const Fn function = args.function;
  const bool rounds_up = narrowing.rounds_up();
  void* out = args.out;
  for (Index at = 0, count = args.count; at < count; at += kLanes) {
    UintVec x = a.read(at, count - at);
    if (function != Fn::Identity) {
      const UintVec y = b.read(at, count - at);
      x = function == Fn::Sum ? x + y : function == Fn::Sub ? x - y : x * y;
    }
    const auto whole = bit_cast<IntVec>(x);
    const IntVec result = rounds_up ? rescaler.apply<false>(whole) : rescaler.apply(whole);
    store_integers(out, narrowing.bytes, at, clamp_lanes(result, low, high), count - at);
  }
}

struct FixedFunctionArgs {
  const std::int16_t* x;
  std::int16_t* out;
  Index count;
  Fn function;  // Sigmoid or Tanh
  Index integer_bits;
  NNC_FIELDS(x, out, count, function, integer_bits)
};

__attribute__((flatten)) inline void fixed_function(const FixedFunctionArgs& args) {
  using Math = FixedMath<16, IntVec>;
  const int bits = static_cast<int>(args.integer_bits);
  for (Index at = 0; at < args.count; at += kLanes) {
    const IntVec x = load_integers(args.x + at, args.count - at);
    const IntVec y = args.function == Fn::Tanh ? Math::tanh(x, bits) : Math::sigmoid(x, bits);
    store_integers(args.out + at, y, args.count - at);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_REQUANTIZE_H_
