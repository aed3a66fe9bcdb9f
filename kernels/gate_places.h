// How the recurrent kernels number a cell's gates, and what they save for a backward pass.
//
// One row saves [places][hidden, padded to kSavedGrain] at each step: the output of each gate, and
// then a few more values. The standard activations' outputs give their slopes. Others' need not,
// behind a clip or where they are not one-to-one, so there each place is followed by its slope.
#ifndef NNC_KERNELS_GATE_PLACES_H_
#define NNC_KERNELS_GATE_PLACES_H_

#include "kernels/functions.h"

namespace nnc::kernels {

// A recurrent kernel keeps this many [batch, hidden] arrays, with rows padded to whole panels.
constexpr Index kStatePlanes = 4;

// The shortest vectors with which dense_recurrent is faster than the general kernel.
constexpr int kDenseLanes = 8;

// What a call does of a sequence. Its pieces are a start, any number of advances and a finish.
// Threads advance together by each taking a share of the hidden units.
enum class SequenceTask { whole, start, advance, share, finish };

// The same on every target, since the saved gates are a tensor of the graph.
constexpr Index kSavedGrain = 16;
NNC_INLINE constexpr Index saved_width(Index hidden) {
  return (hidden + kSavedGrain - 1) & -kSavedGrain;
}

namespace gru {
// kLinear is what the reset gate multiplies, if it comes after the product.
enum Place { kUpdate, kReset, kNew, kLinear };
}  // namespace gru

namespace lstm {
// kMemoryBefore is the old c, and its slope is that of the bound on the new one. kSquashed is h(c).
enum Place { kInput, kOutput, kForget, kCandidate, kMemoryBefore, kSquashed };
}  // namespace lstm

NNC_INLINE constexpr Index saved_places(Index gates, bool linear_before_reset, bool with_slopes) {
  const Index values = gates == 4 ? lstm::kSquashed + 1 : gates + (linear_before_reset ? 1 : 0);
  return with_slopes ? 2 * values : values;
}

// The activations whose slope the kernels know, in terms of x, y = f(x), alpha and beta. At a kink
// it is what core/transforms/gradients/derivatives.cc gives.
// clang-format off
#define NNC_GATE_SLOPES(X)                                              \
  X(Identity,        one)                                               \
  X(Relu,            x > 0 ? one : zero)                                \
  X(Clip,            x == y ? one : zero)                               \
  X(LeakyRelu,       x > 0 ? one : alpha)                               \
  X(ThresholdedRelu, x > alpha ? one : zero)                            \
  X(Elu,             x > 0 ? one : alpha * exp(x))                      \
  X(Affine,          alpha)                                             \
  X(Tanh,            tanh_slope(y))                                     \
  X(ScaledTanh,      alpha * beta * tanh_slope(tanh(beta * x)))         \
  X(Sigmoid,         sigmoid_slope(y))                                  \
  X(HardSigmoid,     y > 0 ? (y < 1 ? alpha : zero) : zero)             \
  X(Softplus,        sigmoid(x))                                        \
  X(Softsign,        one / ((abs(x) + 1) * (abs(x) + 1)))
// clang-format on

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_GATE_PLACES_H_
