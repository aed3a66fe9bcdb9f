// The weights of an integer layer.
#pragma once

#include "core/ops/quantized.h"

namespace nnc {

// Finite float32 constants as int8 around zero, with a scale for each position along an axis.
//
// A channel's inputs mostly share a large mean, as pixels and the results of a ReLU do, which
// multiplies the sum of its rounding errors. So the few weights that lie nearest a tie go the other
// way, until that sum is at most half a step.
ops::Quantized round_to_bytes(const Expr& weights, int channel_axis);

}  // namespace nnc
