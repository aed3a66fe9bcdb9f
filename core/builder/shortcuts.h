// The ways in which the Builder avoids adding a node. Each gives the op's results, or nothing.
#pragma once

#include <optional>

#include "core/builder/builder.h"

namespace nnc {

// An op that is about to be added, with its inferred result types.
struct Candidate {
  Builder& builder;
  const Op& op;
  const Exprs& inputs;
  const std::vector<Type>& types;
};

// Drops an op that does nothing, and gives others their canonical form.
std::optional<Exprs> simplify(const Candidate& candidate);

// Does arithmetic on float16 and the like in float32, and rounds the results.
std::optional<Exprs> widen(const Candidate& candidate);

// Computes an op on small integer tensors whose elements are known as dimensions.
std::optional<Exprs> track_dims(const Candidate& candidate);

// Computes an op on constants, by lowering it and running its own kernel.
std::optional<Exprs> fold(const Candidate& candidate);

}  // namespace nnc
