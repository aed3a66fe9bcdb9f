// Normalizations over batches, layers, groups and neighbouring channels. Channels are axis 1.
#pragma once

#include "core/ops/reduction.h"

namespace nnc::ops {

// Both take x, scale, bias, mean and variance, each of any float type.
Expr batch_norm(const Exprs& in, float epsilon);
// Normalizes by the statistics of the batch itself, and also gives the updated running ones.
Exprs train_batch_norm(const Exprs& in, float epsilon, double momentum);

// Over the axes from `axis` on, or RMS normalization without `center`. The scale and the bias?
// broadcast to x. Narrow floats give float32.
Expr layer_norm(Expr x, Expr scale, Expr bias, std::int64_t axis, float epsilon,
                bool center = true);
// The mean, which is zero without `center`, and the reciprocal of the deviation from it.
Exprs layer_statistics(const Expr& x, std::int64_t axis, float epsilon, bool center = true);

// Normalizes each group of channels, and then scales and shifts each channel or each group.
Expr group_norm(const Expr& x, const Expr& scale, const Expr& bias, const Dim& groups,
                float epsilon, bool parameters_per_group = false);

// x less its mean over some axes, and over its deviation.
struct Standardizing {
  bool divides = true;
  float epsilon = 0;
  bool epsilon_is_variance = true;  // or else it adds to the deviation
};
Expr standardize(const Expr& x, const Extents& axes, const Standardizing& how);

// x over its norm along an axis, where that is not zero.
Expr unit_norm(const Expr& x, Reduction norm, std::int64_t axis);
// x / (bias + alpha * the mean of the squares in `size` neighbouring channels) ^ beta
Expr local_response_norm(const Expr& x, std::int64_t size, double alpha, double beta, double bias);

}  // namespace nnc::ops
