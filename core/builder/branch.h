// Specializes an If: inlines the branch that is known to run, or types both.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

Exprs emit_if(Builder& builder, const If& op, const Exprs& inputs);

}  // namespace nnc
