#include "core/passes/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnc {
namespace {

constexpr double kSmallestMovedAddend = 0x1p-16;
constexpr double kMostCancellation = 0x1p6;

// Whether sums of products with these weights typically get as large as `size`.
bool products_reach(double size, const Expr& weights, const Dim& depth) {
  const double weight = size / std::sqrt(static_cast<double>(depth.range().max));
  if (!weights.constant()) return weight <= 1;
  return std::ranges::any_of(weights.constant()->as<float>(),
                             [&](float value) { return std::abs(value) >= weight; });
}

bool holds_whole_numbers(const Expr& constant) {
  return std::ranges::all_of(constant.constant()->as<float>(),
                             [](float value) { return value == std::trunc(value); });
}

}  // namespace

double largest_magnitude(const Tensor& values) {
  double largest = 0;
  for (const float value : values.as<float>()) {
    if (std::isnan(value)) return std::numeric_limits<double>::infinity();
    largest = std::max<double>(largest, std::abs(value));
  }
  return largest;
}

bool keeps_range(const Expr& weights, const Expr& scaled) {
  const auto is_kept = [](float before, float after) {
    return std::isnormal(after) || (std::isfinite(after) && std::abs(after) >= std::abs(before));
  };
  return scaled.constant() && std::ranges::equal(weights.constant()->as<float>(),
                                                 scaled.constant()->as<float>(), is_kept);
}

bool holds_huge_factors(const Expr& constant) {
  return std::ranges::any_of(constant.constant()->as<float>(), [](float value) {
    return std::isfinite(value) && std::abs(value) > kLargestMovedFactor;
  });
}

bool holds_powers_of_two(const Expr& constant) {
  return std::ranges::all_of(constant.constant()->as<float>(), [](float value) {
    int exponent = 0;
    return std::abs(std::frexp(value, &exponent)) == 0.5F;
  });
}

bool spoils_exact_sums(const Expr& factors, const Expr& weights) {
  return holds_whole_numbers(weights) && !holds_whole_numbers(factors) &&
         !holds_powers_of_two(factors);
}

bool dwarfs_products(const Expr& addend, const Expr& weights, const Dim& depth) {
  if (!addend.constant()) return false;
  return !products_reach(largest_magnitude(*addend.constant()) / kLargestMovedAddend, weights,
                         depth);
}

bool is_lost_in_products(const Expr& addend, const Expr& weights, const Dim& depth) {
  const double size = addend.constant() ? largest_magnitude(*addend.constant()) : 0;
  return size > 0 && products_reach(size / kSmallestMovedAddend, weights, depth);
}

bool cancels(const Expr& first, const Expr& sum) {
  return first.constant() && sum.constant() &&
         largest_magnitude(*first.constant()) >
             kMostCancellation * largest_magnitude(*sum.constant());
}

}  // namespace nnc
