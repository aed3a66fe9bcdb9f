// Activations of quantized tensors, by tables that are computed while the model is specialized.
#pragma once

#include "core/ops/integer.h"

namespace nnc::ops {

using Formula = std::function<Expr(const Expr&)>;

// The values of x's type, in the order of a LookUp's table.
Expr every_byte(const Expr& x);

// A formula of float32. An int16 input is interpolated between 513 of its values.
Expr tabulate(const Coded& x, const Coding& to, const Formula& formula);

// Sigmoid or Tanh of int16, in steps of 2^-15.
Expr int16_squash(Fn function, const Coded& x);
Expr integer_hard_swish(const Coded& x, const Coding& to);  // of 8 bits
Expr integer_leaky_relu(const Coded& x, float slope, const Coding& to);
// Of beta * x, along the last axis. `to` must span [0, 1).
Expr integer_softmax(const Coded& x, float beta, const Coding& to);

}  // namespace nnc::ops
