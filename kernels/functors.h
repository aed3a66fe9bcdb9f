// What each function of functions.h computes. A functor is written once for all its types: Vec,
// which stands for float32, double and the integers. Booleans are bytes.
//
// No data makes any of this undefined: integers wrap, and a NaN operand gives NaN.
#ifndef NNC_KERNELS_FUNCTORS_H_
#define NNC_KERNELS_FUNCTORS_H_

#include <type_traits>

#include "kernels/functions.h"
#include "kernels/vector_math.h"

// NNC_IF_FLOATS(types, text) is `text` for a row whose types hold the floats, and otherwise
// nothing.
#define NNC_IF_FLOATS(types, ...) NNC_IF_FLOATS_##types(__VA_ARGS__)
#define NNC_IF_FLOATS_Floats(...) __VA_ARGS__
#define NNC_IF_FLOATS_Numbers(...) __VA_ARGS__
#define NNC_IF_FLOATS_Any(...) __VA_ARGS__
#define NNC_IF_FLOATS_Integers(...)
#define NNC_IF_FLOATS_Bools(...)

namespace nnc::kernels {
namespace {

// ---- The scalar counterparts of vector_math.h

// clang-format off
NNC_INLINE double exp(double x) { return __builtin_exp(x); }
NNC_INLINE double exp_of_negative(double x) { return __builtin_exp(x); }
NNC_INLINE double expm1_of_negative(double x) { return __builtin_expm1(x); }
NNC_INLINE double log(double x) { return __builtin_log(x); }
NNC_INLINE double log1p(double x) { return __builtin_log1p(x); }
NNC_INLINE double tanh(double x) { return __builtin_tanh(x); }
NNC_INLINE double erf(double x) { return __builtin_erf(x); }
NNC_INLINE double sigmoid(double x) { return 1 / (1 + exp(-x)); }
NNC_INLINE double normal_tail(double a) { return __builtin_erfc(a * 0.7071067811865476) / 2; }
NNC_INLINE double square_root(double x) { return __builtin_sqrt(x); }
NNC_INLINE double round_even(double x) { return __builtin_nearbyint(x); }
NNC_INLINE double floor(double x) { return __builtin_floor(x); }
NNC_INLINE double abs(double x) { return __builtin_fabs(x); }
template <class T> NNC_INLINE T at_least(T x, T bound) { return bound > x ? bound : x; }
template <class T> NNC_INLINE T at_most(T x, T bound) { return bound < x ? bound : x; }
// clang-format on

// ---- Helpers for any type

template <class T>
NNC_INLINE T number(double value) {
  if constexpr (std::is_same_v<T, Vec>) {
    return splat(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

// An integer as the unsigned one whose arithmetic wraps, and anything else as it is.
template <class T>
NNC_INLINE auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(x);
  } else {
    return x;
  }
}

template <class T>
NNC_INLINE auto is_below_zero([[maybe_unused]] T x) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return x < 0;
  }
}

template <class T, class Result>
NNC_INLINE Result if_negative(T x, Result then, Result otherwise) {
  if constexpr (std::is_same_v<T, Vec>) {
    return if_less(x, Vec{}, then, otherwise);
  } else {
    return is_below_zero(x) ? then : otherwise;
  }
}

template <class T>
NNC_INLINE T absolute(T x) {
  if constexpr (std::is_integral_v<T>) {
    return is_below_zero(x) ? static_cast<T>(-wrapping(x)) : x;
  } else {
    return abs(x);
  }
}

template <class T>
NNC_INLINE T clamp_to_unit(T x) {
  return at_most(at_least(x, T{}), number<T>(1));
}

template <class T>
NNC_INLINE T gelu(T x) {
  T magnitude = at_most(abs(x), number<T>(40));  // infinity times zero would be NaN
  return at_least(x, T{}) - magnitude * normal_tail(magnitude);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
template <class T>
NNC_INLINE T gelu_by_tanh(T x) {
  constexpr double kScale = 2 * 0.7978845608028654;  // 2 sqrt(2 / pi)
  return x * sigmoid(x * (number<T>(kScale) + number<T>(kScale * 0.044715) * x * x));
}

// ---- Division and powers. The kernels stop before an integer divisor of zero gets here.

// The most negative integer over -1 traps.
template <class T>
NNC_INLINE bool is_minus_one(T x) {
  return is_below_zero(x) && x == static_cast<T>(-1);
}

template <class T>
NNC_INLINE T quotient_of(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (is_minus_one(b)) return static_cast<T>(-wrapping(a));
  }
  return static_cast<T>(a / b);
}

// clang-format off
NNC_INLINE float remainder_of(float a, float b) { return __builtin_fmodf(a, b); }
NNC_INLINE double remainder_of(double a, double b) { return __builtin_fmod(a, b); }
template <class T> NNC_INLINE T remainder_of(T a, T b) { return is_minus_one(b) ? 0 : a % b; }
// clang-format on

template <class T>
NNC_INLINE T modulus_of(T a, T b) {
  T rest = remainder_of(a, b);
  return rest != 0 && is_below_zero(rest) != is_below_zero(b) ? rest + b : rest;
}

NNC_INLINE float power_of(float a, float b) { return __builtin_powf(a, b); }
NNC_INLINE double power_of(double a, double b) { return __builtin_pow(a, b); }

template <class T>
T power_of(T a, T b) {
  if (is_below_zero(b) && a != 1 && !is_minus_one(a)) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t base = wrapping(a), rest = wrapping(b); rest != 0; rest >>= 1, base *= base) {
    if (rest & 1) result *= base;
  }
  return static_cast<T>(result);
}

// ---- The functors

template <Fn>
struct Functor;

#define NNC_UNARY(name, ...)                                       \
  template <>                                                      \
  struct Functor<Fn::name> {                                       \
    template <class T>                                             \
    static NNC_INLINE T apply(T x, [[maybe_unused]] T alpha = T{}, \
                              [[maybe_unused]] T beta = T{}) {     \
      return static_cast<T>(__VA_ARGS__);                          \
    }                                                              \
  }

// A function of the C library, which takes a vector lane by lane.
#define NNC_UNARY_FROM_LIBRARY(name, function)                                                   \
  template <>                                                                                    \
  struct Functor<Fn::name> {                                                                     \
    static NNC_INLINE double apply(double x, double, double) { return __builtin_##function(x); } \
    static NNC_INLINE Vec apply(Vec x, Vec = Vec{}, Vec = Vec{}) {                               \
      for (int i = 0; i < kLanes; ++i) x[i] = __builtin_##function##f(x[i]);                     \
      return x;                                                                                  \
    }                                                                                            \
  }

#define NNC_BINARY(name, ...)             \
  template <>                             \
  struct Functor<Fn::name> {              \
    template <class T>                    \
    static NNC_INLINE T apply(T a, T b) { \
      return static_cast<T>(__VA_ARGS__); \
    }                                     \
  }

#define NNC_COMPARISON(name, symbol)         \
  template <>                                \
  struct Functor<Fn::name> {                 \
    template <class T>                       \
    static NNC_INLINE bool apply(T a, T b) { \
      return a symbol b;                     \
    }                                        \
  }

// clang-format off
NNC_UNARY(Identity, x);
NNC_UNARY(Relu, at_least(x, T{}));
NNC_UNARY(Clip, at_most(at_least(x, alpha), beta));
NNC_UNARY(LeakyRelu, if_negative(x, alpha * x, x));
NNC_UNARY(ThresholdedRelu, x > alpha ? x : T{});
NNC_UNARY(Elu, if_negative(x, alpha * expm1_of_negative(x), x));
NNC_UNARY(Affine, alpha * x + beta);
NNC_UNARY(Tanh, tanh(x));
NNC_UNARY(ScaledTanh, alpha * tanh(beta * x));
NNC_UNARY(Sigmoid, sigmoid(x));
NNC_UNARY(HardSigmoid, clamp_to_unit(alpha * x + beta));
NNC_UNARY(HardSwish, x * clamp_to_unit(x * number<T>(1.0 / 6) + number<T>(0.5)));
NNC_UNARY(Swish, x * sigmoid(alpha * x));
NNC_UNARY(Gelu, gelu(x));
NNC_UNARY(GeluTanh, gelu_by_tanh(x));
NNC_UNARY(Softplus, at_least(x, T{}) + log1p(exp_of_negative(-abs(x))));
NNC_UNARY(Softsign, x / (1 + abs(x)));
NNC_UNARY(Exp, exp(x));
NNC_UNARY(Log, log(x));
NNC_UNARY(Erf, erf(x));
NNC_UNARY(Sqrt, square_root(x));
NNC_UNARY(Reciprocal, 1 / x);
NNC_UNARY(Neg, -wrapping(x));
NNC_UNARY(Abs, absolute(x));
NNC_UNARY(Sign, x > 0 ? number<T>(1) : is_below_zero(x) ? T{} - 1 : x);
NNC_UNARY(Floor, floor(x));
NNC_UNARY(Ceil, -floor(-x));
NNC_UNARY(Round, round_even(x));
NNC_UNARY_FROM_LIBRARY(Sin, sin);
NNC_UNARY_FROM_LIBRARY(Cos, cos);
NNC_UNARY_FROM_LIBRARY(Tan, tan);
NNC_UNARY_FROM_LIBRARY(Asin, asin);
NNC_UNARY_FROM_LIBRARY(Acos, acos);
NNC_UNARY_FROM_LIBRARY(Atan, atan);
NNC_UNARY_FROM_LIBRARY(Sinh, sinh);
NNC_UNARY_FROM_LIBRARY(Cosh, cosh);
NNC_UNARY_FROM_LIBRARY(Asinh, asinh);
NNC_UNARY_FROM_LIBRARY(Acosh, acosh);
NNC_UNARY_FROM_LIBRARY(Atanh, atanh);
NNC_UNARY(Not, x == 0);
NNC_UNARY(BitwiseNot, ~x);

NNC_BINARY(Sum, wrapping(a) + wrapping(b));
NNC_BINARY(Prod, wrapping(a) * wrapping(b));
NNC_BINARY(Max, b == b ? at_least(a, b) : b);
NNC_BINARY(Min, b == b ? at_most(a, b) : b);
NNC_BINARY(Sub, wrapping(a) - wrapping(b));
NNC_BINARY(Div, quotient_of(a, b));
NNC_BINARY(Mod, modulus_of(a, b));
NNC_BINARY(Fmod, remainder_of(a, b));
NNC_BINARY(Pow, power_of(a, b));
NNC_BINARY(PRelu, if_negative(a, wrapping(a) * wrapping(b), wrapping(a)));
NNC_BINARY(BitwiseAnd, a & b);
NNC_BINARY(BitwiseOr, a | b);
NNC_BINARY(BitwiseXor, a ^ b);
NNC_BINARY(ShiftLeft, wrapping(b) < 8 * sizeof(T) ? wrapping(a) << b : 0);
NNC_BINARY(ShiftRight, wrapping(b) < 8 * sizeof(T) ? a >> b : is_below_zero(a) ? T(-1) : T{});

NNC_COMPARISON(Equal, ==);
NNC_COMPARISON(Less, <);
NNC_COMPARISON(LessOrEqual, <=);
// clang-format on

#undef NNC_UNARY
#undef NNC_UNARY_FROM_LIBRARY
#undef NNC_BINARY
#undef NNC_COMPARISON

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FUNCTORS_H_
