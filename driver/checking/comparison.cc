#include "driver/checking/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace nnc {
namespace {

double absolute_error(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double error = std::abs(actual - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

// A double cannot tell large integers apart.
bool same_integer(const Tensor& a, const Tensor& b, std::int64_t position) {
  const std::int64_t size = element_size(a.dtype());
  return std::memcmp(a.data() + position * size, b.data() + position * size, size) == 0;
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  if (is_float(tensor.dtype())) return fmt::format("{:.7g}", tensor.to_doubles()[position]);
  return std::to_string(tensor.to_integers()[position]);
}

Comparison compare_strings(const Tensor& actual, const Tensor& expected) {
  std::int64_t differing = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    if (actual.string_at(i) != expected.string_at(i) && differing++ == 0) first = i;
  }
  if (differing == 0) return {};
  return {0, fmt::format("{} of {} strings differ: at {} expected {}, found {}", differing,
                         actual.size(), to_string(coordinates(first, actual.extents())),
                         quote(expected.string_at(first)), quote(actual.string_at(first)))};
}

Comparison compare_tensors(const Tensor& actual, const Tensor& expected,
                           const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.extents() != expected.extents()) {
    return {0, fmt::format("expected {}, found {}", to_string(expected), to_string(actual))};
  }
  if (actual.dtype() == DType::string) return compare_strings(actual, expected);
  const std::vector<double> found = actual.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  const bool exact = !is_float(actual.dtype());
  double largest_error = 0;
  double worst_error = -1;  // among the elements that differ
  std::int64_t worst = 0;
  std::int64_t differing = 0;
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    const double error = absolute_error(found[i], wanted[i]);
    largest_error = std::max(largest_error, error);
    const double allowed = std::isfinite(wanted[i])
                               ? tolerance.absolute + tolerance.relative * std::abs(wanted[i])
                               : 0;
    const bool is_within_steps = tolerance.absolute >= 1 && error <= tolerance.absolute;
    if (exact ? is_within_steps || same_integer(actual, expected, i) : error <= allowed) continue;
    ++differing;
    if (error > worst_error) {
      worst_error = error;
      worst = i;
    }
  }
  if (differing == 0) return {largest_error};
  return {
      largest_error,
      fmt::format("{} of {} values differ, by up to {:.3g}: at {} expected {}, found {}", differing,
                  actual.size(), worst_error, to_string(coordinates(worst, actual.extents())),
                  element_text(expected, worst), element_text(actual, worst))};
}

std::string structure_text(const Data& data) {
  switch (data.structure) {
    case Structure::tensor: return "a tensor";
    case Structure::sequence: return fmt::format("a sequence of {}", data.tensors.size());
    case Structure::none: break;
  }
  return "an empty optional";
}

}  // namespace

Comparison compare(const Data& actual, const Data& expected, const Tolerance& tolerance) {
  if (actual.structure != expected.structure || actual.tensors.size() != expected.tensors.size()) {
    return {0,
            fmt::format("expected {}, found {}", structure_text(expected), structure_text(actual))};
  }
  Comparison result;
  for (std::size_t i = 0; i < actual.tensors.size() && result.difference.empty(); ++i) {
    const Comparison element = compare_tensors(actual.tensors[i], expected.tensors[i], tolerance);
    result.largest_error = std::max(result.largest_error, element.largest_error);
    result.difference = element.difference;
    if (!result.difference.empty() && actual.structure == Structure::sequence) {
      result.difference = fmt::format("element {}: {}", i, result.difference);
    }
  }
  return result;
}

Extents coordinates(std::int64_t position, const Extents& extents) {
  Extents result(extents.size());
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    result[axis] = position % extents[axis];
    position /= extents[axis];
  }
  return result;
}

}  // namespace nnc
