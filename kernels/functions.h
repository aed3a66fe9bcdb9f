// The scalar functions that Unary, Elementwise and Reduce apply. Each row names a function and the
// types it takes: Floats, Integers, Numbers (both), Bools or Any.
#ifndef NNC_KERNELS_FUNCTIONS_H_
#define NNC_KERNELS_FUNCTIONS_H_

#include "kernels/base.h"

// clang-format off
#define NNC_UNARY_FUNCTIONS(X)                                                  \
  X(Identity, Any)                                                              \
  X(Relu, Numbers)                                                              \
  X(Clip, Floats)            /* to [alpha, beta]; a capped ReLU has alpha 0 */  \
  X(LeakyRelu, Floats)                                                          \
  X(ThresholdedRelu, Floats)                                                    \
  X(Elu, Floats)                                                                \
  X(Affine, Floats)          /* alpha * x + beta */                             \
  X(Tanh, Floats)                                                               \
  X(ScaledTanh, Floats)      /* alpha * tanh(beta * x) */                       \
  X(Sigmoid, Floats)                                                            \
  X(HardSigmoid, Floats)                                                        \
  X(HardSwish, Floats)                                                          \
  X(Swish, Floats)           /* x * sigmoid(alpha * x) */                       \
  X(Gelu, Floats)                                                               \
  X(GeluTanh, Floats)                                                           \
  X(Softplus, Floats)                                                           \
  X(Softsign, Floats)                                                           \
  X(Exp, Floats)                                                                \
  X(Log, Floats)                                                                \
  X(Erf, Floats)                                                                \
  X(Sqrt, Floats)                                                               \
  X(Reciprocal, Floats)                                                         \
  X(Neg, Numbers)                                                               \
  X(Abs, Numbers)                                                               \
  X(Sign, Numbers)                                                              \
  X(Floor, Floats)                                                              \
  X(Ceil, Floats)                                                               \
  X(Round, Floats)           /* halves go to the even neighbour */              \
  X(Sin, Floats)                                                                \
  X(Cos, Floats)                                                                \
  X(Tan, Floats)                                                                \
  X(Asin, Floats)                                                               \
  X(Acos, Floats)                                                               \
  X(Atan, Floats)                                                               \
  X(Sinh, Floats)                                                               \
  X(Cosh, Floats)                                                               \
  X(Asinh, Floats)                                                              \
  X(Acosh, Floats)                                                              \
  X(Atanh, Floats)                                                              \
  X(Not, Bools)                                                                 \
  X(BitwiseNot, Integers)

#define NNC_BINARY_FUNCTIONS(X)                                                 \
  X(Sum, Numbers)                                                               \
  X(Prod, Numbers)                                                              \
  X(Max, Any)                /* `or` on booleans */                             \
  X(Min, Any)                /* `and` on booleans */                            \
  X(Sub, Numbers)                                                               \
  X(Div, Numbers)            /* integers round toward zero */                   \
  X(Mod, Integers)           /* takes the divisor's sign */                     \
  X(Fmod, Numbers)           /* takes the dividend's sign */                    \
  X(Pow, Numbers)                                                               \
  X(PRelu, Numbers)                                                             \
  X(BitwiseAnd, Integers)                                                       \
  X(BitwiseOr, Integers)                                                        \
  X(BitwiseXor, Integers)                                                       \
  X(ShiftLeft, Integers)                                                        \
  X(ShiftRight, Integers)

// Binary functions whose result is a boolean.
#define NNC_COMPARISONS(X)                                                      \
  X(Equal, Any)                                                                 \
  X(Less, Numbers)                                                              \
  X(LessOrEqual, Numbers)

// Mean has no functor: it is a Sum and a division.
#define NNC_FUNCTIONS(X) \
  NNC_UNARY_FUNCTIONS(X) NNC_BINARY_FUNCTIONS(X) NNC_COMPARISONS(X) X(Mean, Numbers)
// clang-format on

namespace nnc::kernels {

enum class Fn : Index {
#define NNC_ENUMERATOR(name, types) name,
  NNC_FUNCTIONS(NNC_ENUMERATOR)
#undef NNC_ENUMERATOR
};

// A unary function with its parameters. All zeros is the identity.
#ifdef NNC_GENERATED
struct __attribute__((abi_tag("loop"))) Activation;  // not the library's, nor an earlier release's
#endif
struct Activation {
  Fn fn = Fn::Identity;
  float alpha = 0;
  float beta = 0;
#ifdef NNC_GENERATED
  // Generated code names the loop that applies it, and so links no other function.
  void (*loop)(const Activation&, const float* in, float* out, Index n) = nullptr;
#endif
  NNC_FIELDS(fn, alpha, beta)
};

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FUNCTIONS_H_
