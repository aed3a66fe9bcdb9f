#include "driver/calibration/loss.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnc {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

}  // namespace

void Loss::add(const Data& actual, const Data& expected) {
  if (actual.tensors.size() != expected.tensors.size()) return add_error(kInfinite);
  for (std::size_t i = 0; i < actual.tensors.size(); ++i) {
    add(actual.tensors[i], expected.tensors[i]);
  }
}

void Loss::add(const Tensor& actual, const Tensor& expected) {
  if (actual.extents() != expected.extents()) return add_error(kInfinite);
  if (expected.dtype() == DType::string) {
    return add_error(actual.to_strings() == expected.to_strings() ? 0 : kInfinite);
  }
  const std::vector<double> found = actual.to_doubles(), wanted = expected.to_doubles();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted[i])) signal_ += wanted[i] * wanted[i];
    if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
    const double error = std::abs(found[i] - wanted[i]);
    add_error(std::isnan(error) ? kInfinite : error);
  }
}

void Loss::add_error(double error) {
  noise_ += error * error;
  largest_error_ = std::max(largest_error_, error);
}

double Loss::decibels() const { return -10 * std::log10(noise_share()); }

void add_losses(std::vector<Loss>& losses, const std::vector<Data>& actual,
                const std::vector<Data>& expected) {
  losses.resize(expected.size());
  for (std::size_t port = 0; port < losses.size(); ++port) {
    losses[port].add(actual[port], expected[port]);
  }
}

}  // namespace nnc
