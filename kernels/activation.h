// Applies a unary function to a run of float32 values. Everything that has an Activation calls this
// one copy of the functions, on a row or a tile at a time.
#ifndef NNC_KERNELS_ACTIVATION_H_
#define NNC_KERNELS_ACTIVATION_H_

#include "kernels/functors.h"

namespace nnc::kernels {
namespace {

// Takes whole vectors only.
using ActivationLoop = void (*)(const Activation&, const float* in, float* out, Index n);

template <Fn kFn>
void activate_vectors(const Activation& activation, const float* in, float* out, Index n) {
  const Vec alpha = splat(activation.alpha);
  const Vec beta = splat(activation.beta);
  for (Index i = 0; i < n; i += kLanes)
    store(out + i, Functor<kFn>::apply(load(in + i), alpha, beta));
}

NNC_INLINE void activate_with(ActivationLoop loop, const Activation& activation, const float* in,
                              float* out, Index n) {
  const Index rest = n & (kLanes - 1);
  loop(activation, in, out, n - rest);
  if (rest == 0) return;
  float tail[kLanes];
  store(tail, load_partial(in + n - rest, rest));
  loop(activation, tail, tail, kLanes);
  store_partial(out + n - rest, load(tail), rest);
}

inline ActivationLoop activation_loop(const Activation& activation) {
#ifdef NNC_GENERATED
  return activation.fn == Fn::Identity ? activate_vectors<Fn::Identity> : activation.loop;
#else
  switch (activation.fn) {
#define NNC_CASE(name, types) \
  NNC_IF_FLOATS(types, case Fn::name : return activate_vectors<Fn::name>;)
    NNC_UNARY_FUNCTIONS(NNC_CASE)
#undef NNC_CASE
    default: return nullptr;
  }
#endif
}

// Takes every unary function of floats. `out` may be `in`.
[[maybe_unused]] NNC_NOINLINE void activate(const Activation& activation, const float* in,
                                            float* out, Index n) {
  if (activation.fn == Fn::Identity && in == out) return;
  activate_with(activation_loop(activation), activation, in, out, n);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ACTIVATION_H_
