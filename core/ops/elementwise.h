// Activations, comparisons and other functions of each element that take several ops to say.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

Expr selu(const Expr& x, float alpha, float gamma);
Expr celu(const Expr& x, float alpha);
Expr mish(const Expr& x);
Expr round_halves_away(const Expr& x);         // from zero
Expr prelu(const Expr& x, const Expr& slope);  // which broadcasts to x
Expr clip(Expr x, Expr low, Expr high);        // each bound has one element, or is omitted

Expr greater(const Expr& a, const Expr& b);
Expr greater_or_equal(const Expr& a, const Expr& b);
Expr differ(const Expr& a, const Expr& b);
Expr is_nan(const Expr& x);
Expr is_infinite(const Expr& x, bool negative, bool positive);
Expr logical_and(const Expr& a, const Expr& b);
Expr logical_or(const Expr& a, const Expr& b);
Expr logical_xor(const Expr& a, const Expr& b);

// exp(x) - 1 and log(1 + x), which keep their precision near zero.
Expr exp_minus_one(const Expr& x);
Expr log_one_plus(const Expr& x);
Expr floor_mod(const Expr& a, const Expr& b);  // takes the divisor's sign
Expr floor_divide(const Expr& a, const Expr& b);
Expr atan2(const Expr& y, const Expr& x);
// The exponent may be of another type than the base, and the result is of the base's.
Expr power(const Expr& base, const Expr& exponent);

}  // namespace nnc::ops
