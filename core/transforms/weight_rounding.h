// Rounds constant float32 weights to 8 bits, and tells which must not be.
#pragma once

#include "core/ops/quantized.h"

namespace nnc {

// Whether the user asked for this node to stay in float32.
bool is_kept_float(const Node& node, const Options& options);

// Whether 8 bits would spoil them: some are not finite, or the channels are tuned filters, such as
// those of a Fourier basis, which reject most of their input by more than rounding would let them.
bool is_sensitive(const Expr& weights, int channel_axis);

// Where a sum's weights for one input after another lie: so many, so many elements apart.
struct InputRuns {
  std::int64_t count, stride;
};
// To uint8. A scale and a zero point span the weights along the `summed` axes. Neighbouring inputs
// tend to be alike, as in a spectrum or after a ReLU, so each weight makes up for half of what the
// one before it lost. That adds 1 dB of noise, and takes 6 dB or more off what the inputs share.
ops::Quantized round_to_span(const Expr& weights, const Extents& summed, const InputRuns& inputs);

}  // namespace nnc
