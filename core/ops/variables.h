// The state that a model keeps inside itself.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

Expr initial_value(Builder& builder, const Variable& variable);
bool starts_at_zero(const Variable& variable, const Options& options);

// What variables hold: the `stored` values once the boolean `has_run` is true, and before that
// their initial ones. So all stored state can start as zeros.
Exprs stored_or_initial(const std::vector<Variable>& variables, Exprs stored, const Expr& has_run);

}  // namespace nnc::ops
