#include "core/ops/resize.h"

#include <algorithm>
#include <cmath>

namespace nnc::ops {
namespace {

using Filter = Resampling::Filter;
using Coordinates = Resampling::Coordinates;
using Rounding = Resampling::Rounding;

constexpr std::int64_t kLargestDenominator = 4096;

// floor(length * scale). For a symbolic length, the scale must be a simple fraction.
Dim scaled_length(const Dim& length, float scale) {
  if (!(scale > 0 && scale < static_cast<float>(Range::kUnbounded))) {
    invalid("a scale must be positive and finite, but is {}", scale);
  }
  if (length.is_constant() && scale != std::floor(scale)) {
    return static_cast<std::int64_t>(std::min(static_cast<float>(length.value()) * scale,
                                              static_cast<float>(Range::kUnbounded)));
  }
  for (std::int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const auto parts = static_cast<double>(denominator);
    const double numerator = std::round(scale * parts);
    if (static_cast<float>(numerator / parts) == scale) {
      return length * static_cast<std::int64_t>(numerator) / denominator;
    }
  }
  undecided("scale {} needs a constant dimension, not {}", scale, length);
}

// A general program takes only the lengths for which that fraction gives what float32 does.
void require_same_rounding(Builder& builder, const Dim& length, float scale, const Dim& scaled) {
  const Expr rounded = cast(dim_as(DType::float32, builder, length) * scale, DType::int64);
  builder.require(binary(Fn::Equal, rounded, builder.dim_scalar(scaled)), Fault::value_changed,
                  "a scaled length rounds another way");
}

Expr real(Builder& builder, const Dim& dim) { return dim_as(DType::float64, builder, dim); }

// Where in the input each output element lies, as float64 [length].
Expr source_positions(const Expr& x, const Resampling& how, const ResizedAxis& resized) {
  Builder& builder = x.builder();
  const Expr y = cast(builder.iota(resized.length), DType::float64);
  const Expr input = real(builder, x.dim(resized.axis));
  const Expr output = real(builder, resized.length);
  // The length of the output before it is rounded down.
  const Expr exact = resized.scale ? input * *resized.scale : output;
  // A scale such as 0.6 is inexact. In float32, a position that should be whole comes out whole.
  const DType precision =
      how.filter == Filter::nearest && resized.scale ? DType::float32 : DType::float64;
  const auto unscale = [&](const Expr& position) {
    return cast(cast(position * input / exact, precision), DType::float64);
  };
  const auto unless_single = [&](const Expr& positions, const Expr& single) {
    return select(1.0 < output, positions, single);
  };
  const Expr zero = scalar_like(y, 0);

  switch (how.coordinates) {
    case Coordinates::half_pixel: return unscale(y + 0.5) - 0.5;
    case Coordinates::half_pixel_symmetric: return unscale(y + 0.5 + (exact - output) / 2.0) - 0.5;
    case Coordinates::pytorch_half_pixel: return unless_single(unscale(y + 0.5) - 0.5, zero);
    case Coordinates::align_corners: return unless_single(y * (input - 1.0) / (output - 1.0), zero);
    case Coordinates::asymmetric: return unscale(y);
    case Coordinates::tf_half_pixel_for_nn: return unscale(y + 0.5);
    case Coordinates::tf_crop_and_resize: {
      const Expr span = (input - 1.0) * (resized.crop_end - resized.crop_start);
      return (input - 1.0) * resized.crop_start +
             unless_single(y * span / (output - 1.0), span / 2.0);
    }
  }
  internal_error("unknown coordinate transformation");
}

Expr gather_clamped(const Expr& x, const Expr& positions, int axis) {
  const Expr last = real(x.builder(), x.dim(axis) - 1);
  const Expr inside = binary(Fn::Min, unary(Fn::Relu, positions), last);
  return gather(x, cast(inside, DType::int64), axis);
}

Expr round_positions(const Expr& positions, Rounding rounding, bool shrinks) {
  switch (rounding) {
    case Rounding::half_down: return unary(Fn::Ceil, positions - 0.5);
    case Rounding::half_up: return unary(Fn::Floor, positions + 0.5);
    case Rounding::down: return unary(Fn::Floor, positions);
    case Rounding::up: return unary(Fn::Ceil, positions);
    case Rounding::by_scale: return unary(shrinks ? Fn::Ceil : Fn::Floor, positions);
  }
  internal_error("unknown rounding");
}

// How often each element appears in a row, if that is all that happens.
std::optional<Dim> repetitions(const Expr& x, const Resampling& how, const ResizedAxis& resized) {
  const bool centered = how.coordinates == Coordinates::half_pixel ||
                        how.coordinates == Coordinates::pytorch_half_pixel;
  const bool repeats =
      how.coordinates == Coordinates::asymmetric
          ? how.rounding == Rounding::down || how.rounding == Rounding::by_scale
          : centered && (how.rounding == Rounding::half_down || how.rounding == Rounding::half_up);
  if (how.filter != Filter::nearest || !repeats) return std::nullopt;
  if (resized.scale && *resized.scale != std::floor(*resized.scale)) return std::nullopt;
  const Dim& input = x.dim(resized.axis);
  const Dim count =
      resized.scale ? static_cast<std::int64_t>(*resized.scale) : resized.length / input;
  if (count * input != resized.length) return std::nullopt;
  return count;
}

Expr repeat(const Expr& x, int axis, const Dim& count) {
  const Expr spread = unsqueeze(x, {axis + 1});
  Shape repeated = spread.shape();
  repeated[axis + 1] = count;
  Shape merged = x.shape();
  merged[axis] *= count;
  return reshape(expand(spread, repeated), merged);
}

// The weight of a tap at a distance, for Keys's cubic filter with coefficient `a`.
Expr cubic_weights(const Expr& distance, double a) {
  const Expr near = (distance * (a + 2) - (a + 3)) * distance * distance + 1.0;
  const Expr far = (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
  return select(distance <= 1.0, near, select(distance < 2.0, far, scalar_like(distance, 0)));
}

// Antialiasing widens the filter by as much as the axis shrinks.
double filter_stretch(const Expr& x, const Resampling& how, const ResizedAxis& resized) {
  if (!how.antialias) return 1;
  if (resized.scale) return std::max(1 / *resized.scale, 1.0);
  const auto input = static_cast<double>(x.dim(resized.axis).value());
  return std::max(input / static_cast<double>(resized.length.value()), 1.0);
}

Expr interpolate(const Expr& x, const Expr& positions, const Resampling& how,
                 const ResizedAxis& resized) {
  Builder& builder = x.builder();
  const bool cubic = how.filter == Filter::cubic;
  const double stretch = filter_stretch(x, how, resized);
  const double radius = std::ceil((cubic ? 2 : 1) * stretch);
  const Expr offsets = iota_along(builder, 2 * static_cast<std::int64_t>(radius), 0, 2);
  const Expr taps = cast(offsets, DType::float64) + (unary(Fn::Floor, positions) - (radius - 1));

  const Expr distance = unary(Fn::Abs, taps - positions) / stretch;
  Expr weights =
      cubic ? cubic_weights(distance, how.cubic_coefficient) : unary(Fn::Relu, 1.0 - distance);
  if (how.exclude_outside) {
    const Expr inside = both(0.0 <= taps, taps < real(builder, x.dim(resized.axis)));
    weights = weights * cast(inside, DType::float64);
  }
  if (how.exclude_outside || how.antialias) weights = weights / reduce(Fn::Sum, weights, {0});

  weights = unsqueeze(cast(weights, x.dtype()), axis_range(2, x.rank() - resized.axis + 1));
  return reduce(Fn::Sum, gather_clamped(x, taps, resized.axis) * weights, {resized.axis}, false);
}

Expr extrapolate(const Expr& y, const Expr& positions, const Dim& input, int axis, double value) {
  const Expr inside = both(0.0 <= positions, positions <= real(y.builder(), input - 1));
  return select(unsqueeze(inside, axis_range(1, y.rank() - axis)), y, scalar_like(y, value));
}

bool is_whole(const ResizedAxis& resized) {
  return resized.crop_start == 0 && resized.crop_end == 1;
}

// Zero if every axis keeps its length and none is cropped. Then x is copied, whatever the scales.
Dim change_of(const Expr& x, const ResizedAxes& axes) {
  Dim change = 0;
  for (const ResizedAxis& resized : axes) {
    const Dim growth = resized.length - x.dim(resized.axis);
    if (growth == 0 && is_whole(resized)) continue;
    const double scale = resized.scale.value_or(0);
    // Only such a scale leaves short axes as they are, and lengthens others.
    if (!is_whole(resized) || scale < 1 || scale >= 2) return 1;
    change += growth;
  }
  return change;
}

Expr resample(const Expr& x, const Resampling& how, const ResizedAxis& resized, const Dim& change) {
  const int axis = resized.axis;
  const bool keeps_length = is_whole(resized) && resized.length == x.dim(axis);
  if (keeps_length && (change == 0 || resized.scale.value_or(1) == 1)) return x;
  if (resized.length == 0) return slice(x, axis, 0, 0);
  if (x.dim(axis) == 0) invalid("axis {} of {} is empty, so it cannot grow", axis, x.type());
  if (const auto count = repetitions(x, how, resized)) return repeat(x, axis, *count);

  Expr positions = source_positions(x, how, resized);
  if (change.range().contains(0)) {
    const Expr own = cast(x.builder().iota(resized.length), DType::float64);
    positions = select(equals(x.builder().dim_scalar(change), 0), own, positions);
  }
  const bool shrinks = resized.scale.value_or(1) < 1;
  const Expr y = how.filter == Filter::nearest
                     ? gather_clamped(x, round_positions(positions, how.rounding, shrinks), axis)
                     : interpolate(x, positions, how, resized);
  if (how.coordinates != Coordinates::tf_crop_and_resize) return y;
  return extrapolate(y, positions, x.dim(axis), axis, how.extrapolation_value);
}

// Interpolated integers round to the nearest, and stay within their type.
Expr round_to(const Expr& x, DType dtype) {
  const bool is_signed = category(dtype) == Category::signed_integer;
  const double past_largest = std::ldexp(1.0, bit_width(dtype) - (is_signed ? 1 : 0));
  const Expr low = scalar_like(x, is_signed ? -past_largest : 0);
  const Expr high = scalar_like(x, std::floor(std::nextafter(past_largest, 0)));
  return cast(binary(Fn::Min, binary(Fn::Max, unary(Fn::Round, x), low), high), dtype);
}

}  // namespace

ResizedAxes by_scales(const Expr& x, const Extents& axes, const std::vector<double>& scales) {
  expect_count(scales.size(), axes.size(), "scales");
  ResizedAxes resized;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = x.axis(axes[i]);
    const auto scale = static_cast<float>(scales[i]);
    resized.push_back({axis, scaled_length(x.dim(axis), scale), scales[i]});
    if (is_open(x.dim(axis)) && scale != std::floor(scale)) {
      require_same_rounding(x.builder(), x.dim(axis), scale, resized.back().length);
    }
  }
  return resized;
}

ResizedAxes by_sizes(const Expr& x, const Extents& axes, const Shape& sizes, AspectPolicy policy) {
  expect_count(sizes.size(), axes.size(), "sizes");
  ResizedAxes resized;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x.builder().require_at_least(sizes[i], 0, "each size");
    resized.push_back({x.axis(axes[i]), sizes[i]});
  }
  if (policy == AspectPolicy::stretch || resized.empty()) return resized;

  const auto input_length = [&](const ResizedAxis& entry) {
    return static_cast<double>(positive(x.dim(entry.axis).value(), "each resized dimension"));
  };
  std::vector<double> scales;
  for (const ResizedAxis& entry : resized) {
    scales.push_back(static_cast<double>(entry.length.value()) / input_length(entry));
  }
  const auto [smallest, largest] = std::minmax_element(scales.begin(), scales.end());
  const double scale = policy == AspectPolicy::not_larger ? *smallest : *largest;
  for (ResizedAxis& entry : resized) {
    entry.scale = scale;
    entry.length = std::llround(scale * input_length(entry));
  }
  return resized;
}

Expr resize(const Expr& input, const Resampling& how, const ResizedAxes& resized) {
  const Dim change = change_of(input, resized);
  if (change == 0) return input;
  const bool computes = how.filter != Filter::nearest;
  const bool rounds = computes && is_integer(input.dtype());
  Expr x = rounds ? cast(input, DType::float64) : computes ? widened(input) : input;
  // Gathering along the last axis is the slowest, so it goes first, before the others grow.
  for (auto entry = resized.rbegin(); entry != resized.rend(); ++entry) {
    // Antialiasing filters are separate passes, each left out if it would change no length.
    x = resample(x, how, *entry, how.antialias ? change_of(input, {*entry}) : change);
  }
  return rounds ? round_to(x, input.dtype()) : cast(x, input.dtype());
}

}  // namespace nnc::ops
