#include "driver/tensors/conversion.h"

#include <algorithm>
#include <cmath>

namespace nnc {
namespace {

bool integer_fits(double value, DType dtype) {
  const bool is_signed = category(dtype) == Category::signed_integer;
  const int bits = dtype == DType::boolean ? 1 : bit_width(dtype) - (is_signed ? 1 : 0);
  const double end = std::ldexp(1.0, bits);
  return value == std::trunc(value) && value >= (is_signed ? -end : 0) && value < end;
}

// A type without infinities saturates instead, which leaves a large value far from where it was.
bool real_fits(double value, double rounded) {
  constexpr double kCoarsestRounding = 0.25;
  if (std::isnan(value)) return std::isnan(rounded);
  if (std::isinf(value)) return rounded == value;
  return std::abs(rounded - value) <= kCoarsestRounding * std::max(std::abs(value), 1.0);
}

void require_fit(bool fits, double value, std::size_t position, DType dtype) {
  if (!fits) invalid("element {} is {}, which does not fit {}", position, value, dtype);
}

Tensor integers_from_reals(const Tensor& tensor, const std::vector<double>& values, DType dtype) {
  constexpr double kFirstInexact = 0x1p53;
  for (std::size_t i = 0; i < values.size(); ++i) {
    require_fit(integer_fits(values[i], dtype), values[i], i, dtype);
    if (std::abs(values[i]) < kFirstInexact) continue;
    invalid("element {} is {}, which may have been rounded; write every element as an integer", i,
            values[i]);
  }
  return Tensor::from_doubles(dtype, tensor.extents(), values);
}

Tensor integers_from_integers(const Tensor& tensor, const std::vector<double>& values,
                              DType dtype) {
  const Extents integers = tensor.to_integers();
  for (std::size_t i = 0; i < values.size(); ++i) {
    // As a real, the largest int64 rounds up and out of its range.
    const bool is_int64 = dtype == DType::int64 && integers[i] >= 0;
    require_fit(is_int64 || integer_fits(values[i], dtype), values[i], i, dtype);
  }
  return Tensor::from_integers(dtype, tensor.extents(), integers);
}

}  // namespace

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (dtype == DType::string) invalid("expected strings, found {}", to_string(tensor));
  const std::vector<double> values = tensor.to_doubles();
  if (is_float(dtype)) {
    Tensor result = Tensor::from_doubles(dtype, tensor.extents(), values);
    const std::vector<double> rounded = result.to_doubles();
    for (std::size_t i = 0; i < values.size(); ++i) {
      require_fit(real_fits(values[i], rounded[i]), values[i], i, dtype);
    }
    return result;
  }
  return is_float(tensor.dtype()) ? integers_from_reals(tensor, values, dtype)
                                  : integers_from_integers(tensor, values, dtype);
}

std::size_t sample_axis(const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != Dim(1)) return axis;
  }
  return shape.size() - 1;
}

Extents solve_extents(const Shape& shape, std::int64_t count) {
  Extents extents;
  std::vector<std::size_t> unknown;
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) unknown.push_back(extents.size());
    extents.push_back(dim.is_constant() ? dim.value() : 1);
  }
  if (unknown.size() > 1 && count != product(extents)) {
    invalid("it does not say how its {} elements fill {}; give the shape with --shape", count,
            shape);
  }
  if (!unknown.empty() && product(extents) > 0) extents[unknown[0]] = count / product(extents);
  if (product(extents) != count) invalid("expected the shape {}, found {} elements", shape, count);
  return extents;
}

}  // namespace nnc
