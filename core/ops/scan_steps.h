// The loop of a recurrent layer that is spelled out.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// Gives the next states, of which the first is also the step's output.
using StepFunction =
    std::function<Exprs(const Expr& x, const Exprs& states, const Exprs& captures)>;

// Steps along the first axis of x. Gives the outputs, stacked, and then the last states.
Exprs scan_steps(const Expr& x, const Exprs& states, Exprs captures, const StepFunction& step);

// A state of any shape as [B, units], where x is [T, B, features].
Expr state_rows(const Expr& state, const Expr& x);

}  // namespace nnc::ops
