#include "core/passes/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ir/folding.h"

namespace nnc {
namespace {

constexpr double kSmallestMovedAddend = 0x1p-16;
constexpr double kMostCancellation = 0x1p6;

// The first few, which answer most questions, or none if they cannot be read alone.
std::vector<double> first_weights(const Tensor& weights) {
  constexpr std::int64_t kCount = 64;
  const Tensor stored = StoredForm(weights).tensor;
  const std::int64_t count = std::min(kCount, stored.size());
  const std::optional<Tensor> bytes =
      stored.source() ? stored.source()->part(0, count * element_size(stored.dtype())) : stored;
  return bytes ? Tensor::borrow(stored.dtype(), {count}, bytes->data()).to_doubles()
               : std::vector<double>();
}

// Deferred weights are read for each `question` once, however many programs ask it.
template <class Predicate>
bool any_weight(const Tensor& weights, std::string_view question, const Predicate& holds) {
  if (!weights.source()) return std::ranges::any_of(weights.as<float>(), holds);
  return weights.source()->remembered(question, [&] {
    if (std::ranges::any_of(first_weights(weights), holds)) return true;
    const Tensor all = weights.loaded();
    return std::ranges::any_of(all.as<float>(), holds);
  });
}

// Whether sums of products with these weights typically get as large as `size`.
bool products_reach(double size, const Expr& weights, const Dim& depth) {
  const double weight = size / std::sqrt(static_cast<double>(depth.range().max));
  if (!weights.constant()) return weight <= 1;
  return any_weight(*weights.constant(), fmt::format("reaches {}", weight),
                    [&](double value) { return std::abs(value) >= weight; });
}

bool holds_whole_numbers(const Expr& constant) {
  return !any_weight(*constant.constant(), "has a fraction",
                     [](double value) { return value != std::trunc(value); });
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
  if (!scaled.constant()) return false;
  const auto keeps_all = [&] {
    const Tensor before = weights.constant()->loaded(), after = scaled.constant()->loaded();
    return std::ranges::equal(before.as<float>(), after.as<float>(), is_kept);
  };
  const TensorSource* source = scaled.constant()->source();
  return source ? source->remembered("keeps the range", keeps_all) : keeps_all();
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
