// Compares a result with a reference. Types, shapes and integers must match, and NaN equals NaN.
#pragma once

#include <string>

#include "runtime/tensor.h"

namespace nnc {

// A real number passes if |actual - expected| <= absolute + relative * |expected|, and an integer
// if it is off by no more than `absolute`.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-4;
};

struct Comparison {
  double largest_error = 0;  // absolute
  std::string difference{};  // empty if they match
};

Comparison compare(const Data& actual, const Data& expected, const Tolerance& tolerance);

// The coordinates of an element, from its place in row-major order.
Extents coordinates(std::int64_t position, const Extents& extents);

}  // namespace nnc
