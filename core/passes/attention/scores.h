// Reads how the input of a Softmax is made from a product of queries and keys.
#pragma once

#include <optional>

#include "core/builder/rewrite.h"
#include "core/passes/attention/sight.h"

namespace nnc::attending {

// The attributes and operands of an Attention, but for its values.
struct Scores {
  Attention op{};
  Shape shape{};
  Expr query{}, key{}, bias{};
  Sight sight{};

  void regroup(const Shape& heads);  // as if the scores were reshaped
};

// Keys or values in float16, if they are widened from it. Every step would widen the whole cache.
Expr as_stored(const Expr& x);

// `x` is in the old graph, and goes on to be multiplied by so many `values`. Nothing if it has
// another form, or if something else needs a tensor on the way.
std::optional<Scores> scores_of(const Site& site, const Value* x, const Dim& values);

}  // namespace nnc::attending
