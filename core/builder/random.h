// Random numbers. Their generator is a count of runs, which a program carries as state.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

// Uniform float64 numbers in [0, 1). Without a seed of their own, they take the user's.
inline Expr draw(Builder& builder, const Shape& shape, std::optional<std::int64_t> seed) {
  BuildContext& context = builder.context();
  return builder.emit(Random{shape, seed.value_or(static_cast<std::int64_t>(context.options.seed)),
                             context.random_streams++, context.run ? context.run() : Dim(0)},
                      {});
}

// Any int64 count of runs as Random::run. As a symbol it reaches into branches and loops, and it
// wraps so as to fit a 32-bit target.
inline Dim measure_run(const Expr& runs) {
  constexpr std::int64_t kLastRun = INT32_MAX;
  const Expr wrapped = binary(Fn::BitwiseAnd, runs, scalar_like(runs, kLastRun));
  return runs.builder().measure(wrapped, Signature::kGeneratorState, {0, kLastRun});
}

}  // namespace nnc
