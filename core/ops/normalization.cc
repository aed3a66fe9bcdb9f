#include "core/ops/normalization.h"

#include <algorithm>

namespace nnc::ops {
namespace {

Expr mean_square(const Expr& x, const Extents& axes) { return reduce(Fn::Mean, x * x, axes); }

}  // namespace

Expr batch_norm(const Exprs& in, float epsilon) {
  const Expr x = widened(in[0]);
  expect_float(x, "the input");
  const auto parameter = [&](std::size_t input, std::string_view what) {
    expect_float(in[input], "each parameter");
    expect_shape(in[input], {x.dim(1)}, what);
    return cast(in[input], x.dtype());
  };
  const Expr deviation = unary(Fn::Sqrt, parameter(4, "the variance") + epsilon);
  const Expr scale = parameter(1, "the scale") / deviation;
  const Expr bias = parameter(2, "the bias") - parameter(3, "the mean") * scale;
  return cast(x.builder().emit(BiasScale{1}, {x, scale, bias}), in[0].dtype());
}

Exprs train_batch_norm(const Exprs& in, float epsilon, double momentum) {
  const Expr x = widened(in[0]);
  expect_rank_at_least(x, 2, "the input");
  Extents axes = axis_range(1, x.rank());
  axes[0] = 0;
  const Expr kept_mean = reduce(Fn::Mean, x, axes);
  const Expr mean = squeeze(kept_mean, axes);
  const Expr variance = squeeze(mean_square(x - kept_mean, axes), axes);
  const auto blend = [&](const Expr& running, const Expr& current) {
    return cast(cast(running, x.dtype()) * momentum + current * (1 - momentum), running.dtype());
  };
  return {batch_norm({in[0], in[1], in[2], mean, variance}, epsilon), blend(in[3], mean),
          blend(in[4], variance)};
}

Expr layer_norm(Expr x, Expr scale, Expr bias, std::int64_t axis, float epsilon, bool center) {
  x = widened(x);
  const Normalize op{x.axis(axis), epsilon, center};
  const Shape normalized = subshape(x.shape(), op.axis, x.rank());
  const auto is_shared_by_rows = [&](const Expr& parameter) {
    return !parameter || parameter.shape().size() <= normalized.size();
  };
  scale = cast(expect_broadcast_to(scale, x.shape(), "the scale"), x.dtype());
  if (bias) bias = cast(expect_broadcast_to(bias, x.shape(), "the bias"), x.dtype());
  if (is_shared_by_rows(scale) && is_shared_by_rows(bias)) {
    return x.builder().emit(op,
                            {x, expand(scale, normalized), bias ? expand(bias, normalized) : bias});
  }
  const Expr scaled = x.builder().emit(op, {x}) * scale;
  return bias ? scaled + bias : scaled;
}

Exprs layer_statistics(const Expr& x, std::int64_t axis, float epsilon, bool center) {
  const Extents axes = axis_range(x.axis(axis), x.rank());
  Expr mean = reduce(Fn::Mean, widened(x), axes);
  if (!center) mean = x.builder().full(mean.dtype(), mean.shape(), 0);
  const Expr deviation = unary(Fn::Sqrt, mean_square(widened(x) - mean, axes) + epsilon);
  return {mean, unary(Fn::Reciprocal, deviation)};
}

Expr group_norm(const Expr& x, const Expr& scale, const Expr& bias, const Dim& groups,
                float epsilon, bool parameters_per_group) {
  Builder& builder = x.builder();
  const Dim channels = groups == x.dim(1) ? 1 : x.dim(1) / groups;
  builder.require_equal(x.dim(1), channels * groups, "the number of channels");
  const Dim group_size = channels * size_of_axes(x, 2, x.rank());
  Expr y =
      builder.emit(Normalize{2, epsilon}, {reshape(widened(x), {x.dim(0), groups, group_size})});
  if (!parameters_per_group) y = reshape(y, x.shape());
  y = builder.emit(BiasScale{1}, {y, widened(scale), widened(bias)});
  return cast(reshape(y, x.shape()), x.dtype());
}

Expr standardize(const Expr& x, const Extents& axes, const Standardizing& how) {
  expect_float(x, "the input");
  if (axes.empty()) unsupported("an empty list of axes is not supported");
  const Expr wide = widened(x);
  const auto first = static_cast<int>(std::ranges::min(normalize_axes(axes, x.rank())));
  if (how.divides && how.epsilon_is_variance && first + std::ssize(axes) == x.rank())
    return cast(x.builder().emit(Normalize{first, how.epsilon}, {wide}), x.dtype());
  const Expr centered = wide - reduce(Fn::Mean, wide, axes);
  if (!how.divides) return cast(centered, x.dtype());
  const Expr variance = mean_square(centered, axes);
  return cast(centered / (how.epsilon_is_variance ? unary(Fn::Sqrt, variance + how.epsilon)
                                                  : unary(Fn::Sqrt, variance) + how.epsilon),
              x.dtype());
}

Expr unit_norm(const Expr& x, Reduction norm, std::int64_t axis) {
  const Expr length = norm(widened(x), {axis});
  return cast(widened(x) / select(equals(length, 0), scalar_like(length, 1), length), x.dtype());
}

Expr local_response_norm(const Expr& x, std::int64_t size, double alpha, double beta, double bias) {
  if (x.size() == 0) return x;
  const Expr wide = widened(x);
  const Shape image = {x.dim(0), 1, x.dim(1), size_of_axes(x, 2, x.rank())};
  const Window channels{{size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}};
  const Expr sums = x.builder().emit(Pool{Fn::Sum, channels}, {reshape(wide * wide, image)});
  const Expr base = reshape(sums, x.shape()) * (alpha / static_cast<double>(size)) + bias;
  return cast(wide / binary(Fn::Pow, base, scalar_like(wide, beta)), x.dtype());
}

}  // namespace nnc::ops
