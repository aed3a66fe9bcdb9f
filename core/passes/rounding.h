// When a constant may move into a layer's weights or bias. A pass may change how a value is rounded
// and nothing more, so it keeps away from the ends of float32's range, and from sums that lose most
// of an addend's digits, which models use to round on purpose.
#pragma once

#include "core/builder/expr.h"

namespace nnc {

// A larger one could overflow products whose sum is small.
inline constexpr double kLargestMovedFactor = 0x1p24;
// How many times larger than the other terms an addend may be, and still be added in another order.
inline constexpr double kLargestMovedAddend = 0x1p10;

// The largest magnitude in a float32 constant. NaN counts as infinite.
double largest_magnitude(const Tensor& values);

// Whether no element of the constant `weights` has underflowed or overflowed in `scaled`.
bool keeps_range(const Expr& weights, const Expr& scaled);

// Whether a finite element of the constant is past kLargestMovedFactor.
bool holds_huge_factors(const Expr& constant);
bool holds_powers_of_two(const Expr& constant);

// Weights that are all whole numbers stand for integer arithmetic, whose exact sums a model goes on
// to scale and round. Such a sum would fall just short if each weight were rounded first.
bool spoils_exact_sums(const Expr& factors, const Expr& weights);

// Whether an addend is a constant so much larger, or smaller, than the sums of `depth` products
// with these weights that its place in the sum matters. Inputs are taken to be about 1.
bool dwarfs_products(const Expr& addend, const Expr& weights, const Dim& depth);
bool is_lost_in_products(const Expr& addend, const Expr& weights, const Dim& depth);

// Whether `sum`, which is the constant `first` and another, has lost most of it.
bool cancels(const Expr& first, const Expr& sum);

}  // namespace nnc
