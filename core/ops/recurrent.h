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

// Runs one direction forward, and gives its last states and then y [T, B, H]. In `in`, the lengths
// are a column.
using Stepper = Exprs (*)(const CellSpec& spec, const Exprs& in, const Exprs& states);
// What `op` gives for all of its inputs, step by step.
Exprs run_directions(const Recurrent& op, Exprs inputs, Stepper stepper);

Expr activate_gate(const CellSpec& spec, std::size_t function, Expr sum);
// The next h and c, from the sums of the gates [B, 4 * H] and the c before. With `norms`, each gate
// is normalized before its activation, and then takes its part of their scales and biases [4 * H].
struct GateNorms {
  Expr scales{}, biases{};
};
Exprs lstm_equations(const CellSpec& spec, const Expr& sums, const Expr& before,
                     const Expr& peepholes, const GateNorms& norms = {});

// After an LSTM's own operands. W is [D, I, 4 * H] and R is [D, H, 4 * H].
enum QuantizedInput { kWScale = kPeepholes + 1, kWZero, kRScale, kRZero };
// An LSTM of 8-bit weights. Its state is quantized anew at every step, so it is a loop.
Exprs dynamically_quantized_lstm(Exprs in, const RecurrentLayer& layer);

}  // namespace nnc::ops
