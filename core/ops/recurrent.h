// Recurrent layers.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// The functions that gates have by name, in any letter case. Those that take an alpha or a beta use
// one up, in order.
std::vector<Activation> gate_functions(const std::vector<std::string>& names,
                                       const std::vector<float>& alphas,
                                       const std::vector<float>& betas);

struct RecurrentLayer {
  Recurrent op{};
  std::optional<std::int64_t> hidden_size{};  // only checked
  bool batch_first = false;                   // in x, y and the states
};

// The operands and results are Recurrent's.
Exprs recurrent(Exprs in, const RecurrentLayer& layer);

// After an LSTM's own operands. W is [D, I, 4 * H] and R is [D, H, 4 * H].
enum QuantizedInput { kWScale = kPeepholes + 1, kWZero, kRScale, kRZero };
// An LSTM of 8-bit weights. Its state is quantized anew at every step, so it is a loop.
Exprs dynamically_quantized_lstm(Exprs in, const RecurrentLayer& layer);

}  // namespace nnc::ops
