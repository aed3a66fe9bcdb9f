// A loop whose body is a function, and which is unrolled if its shapes vary.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// The first `carried` operands are carried, and the others captured. `body` gets the iteration and
// the operands. It gives whether to go on, and then `results` values: the carried ones, and those
// to stack. The `count` and the `condition` are Loop's.
using LoopBody = std::function<Exprs(const Expr& iteration, Exprs operands)>;
Exprs general_loop(Builder& builder, const Expr& count, const Expr& condition, Exprs operands,
                   std::size_t carried, std::size_t results, const LoopBody& body);

// x[index]. An empty x gives zeros, so that the body of a loop that never runs still has a type.
Expr element_at(const Expr& x, const Expr& index);

}  // namespace nnc::ops
