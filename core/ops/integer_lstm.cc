#include "core/ops/integer_lstm.h"

#include <algorithm>
#include <cmath>

#include "core/ops/scan_steps.h"

namespace nnc::ops {
namespace {

// The gates of an integer LSTM have this many bits after the binary point, before and after their
// activations.
constexpr int kGateInputBits = 12, kGateBits = 15;

// In the order (i,) f, o, c: with the candidate last, one sigmoid serves the others.
struct IntegerGates {
  std::vector<Coded> w{}, r{};
  Exprs biases{};
  Coding hidden{};
  std::optional<float> cell_clip{};
};

IntegerGates integer_gates(const Lstm& given, DType dtype) {
  if (given.peepholes[1] || given.norms[1] || given.projection || given.activation.fn != Fn::Tanh) {
    unsupported(
        "an LSTM of integers needs tanh, and can have no peepholes, normalization or projection");
  }
  IntegerGates layer{.hidden = given.hidden.coding(dtype), .cell_clip = given.cell_clip};
  for (const int gate : {0, 1, 3, 2}) {
    if (gate == 0 && !given.w[0]) continue;
    layer.w.push_back(given.w[gate].coded());
    layer.r.push_back(given.r[gate].coded());
    layer.biases.push_back(given.biases[gate].values);
  }
  return layer;
}

// All gates' products of a tensor in `from`, in int32.
IntegerLayer gate_layer(const std::vector<Coded>& gates, const Coding& from) {
  IntegerLayer layer{.narrowing = {.rounding = Rounding::twice}};
  Exprs parts;
  for (const auto& [values, coding] : gates) {
    expect_rank(values, 2, "a gate's weights");
    if (coding.zero != 0) unsupported("a gate's weights have a zero point");
    parts.push_back(values);
    layer.multipliers.resize(layer.multipliers.size() + values.dim(0).value(),
                             to_multiplier(std::ldexp(coding.scale * from.scale, kGateInputBits)));
  }
  layer.weights = concat(parts, 0);
  return layer;
}

// From the int16 `sums` of the gates.
Exprs integer_lstm_step(const IntegerGates& layer, const Expr& sums, const Coded& before) {
  Builder& builder = sums.builder();
  const Dim& units = before.values.dim(1);
  const int gates = static_cast<int>(layer.w.size());
  const int cell_bits = -std::ilogb(before.coding.scale);
  const Narrowing to_short = Coding{DType::int16}.narrowing(Rounding::half_away);
  const auto times = [&](const Expr& a, const Expr& b, int dropped_bits) {
    return requantize({Fn::Prod, {}, {}, to_multiplier(std::ldexp(1, -dropped_bits)), to_short}, a,
                      b);
  };
  const auto squash = [&](Fn function, const Expr& x, int fraction_bits) {
    return builder.emit(FixedFunction{function, kGateBits - fraction_bits}, {x});
  };
  const Expr open = squash(Fn::Sigmoid, slice(sums, 1, 0, units * (gates - 1)), kGateInputBits);
  const Expr candidate =
      squash(Fn::Tanh, slice(sums, 1, units * (gates - 1), units), kGateInputBits);
  const Expr forget = slice(open, 1, units * (gates - 3), units);
  const Expr input = gates == 4 ? slice(open, 1, 0, units) : INT16_MAX - forget;

  Narrowing to_cell = to_short;
  if (layer.cell_clip) {
    to_cell.high =
        static_cast<int>(std::min<float>(*layer.cell_clip / before.coding.scale, INT16_MAX));
    to_cell.low = -to_cell.high;
  }
  const Expr c = requantize({.function = Fn::Sum, .narrowing = to_cell},
                            times(forget, before.values, kGateBits),
                            times(input, candidate, 2 * kGateBits - cell_bits));
  const auto unit = static_cast<float>(std::ldexp(1.0 / layer.hidden.scale, -2 * kGateBits));
  const Expr h =
      requantize({Fn::Prod, {}, {}, to_multiplier(unit), layer.hidden.narrowing()},
                 slice(open, 1, units * (gates - 2), units), squash(Fn::Tanh, c, cell_bits));
  return {h, c};
}

}  // namespace

Exprs integer_lstm(const Coded& x, const Lstm& given, const Coded& h, const Coded& c) {
  if (c.coding.dtype != DType::int16 ||
      std::abs(std::remainder(std::log2(c.coding.scale), 1)) > 1e-3) {
    unsupported("the cell state must be int16, in steps of a power of two");
  }
  const IntegerGates layer = integer_gates(given, h.coding.dtype);
  IntegerLayer from_x = gate_layer(layer.w, x.coding), from_h = gate_layer(layer.r, h.coding);
  from_x.bias = concat(layer.biases, 0);
  from_x.narrowing = Coding{DType::int16}.narrowing();
  const Shape& steps = x.values.shape();
  const Expr inputs =
      integer_layer(reshape(x.values, {steps[0] * steps[1], steps[2]}), x.coding.zero, from_x);
  const Coding cell{DType::int16, std::exp2(std::round(std::log2(c.coding.scale)))};
  const auto step = [&](const Expr& input, const Exprs& states, const Exprs& inside) {
    from_h.weights = inside[0];
    const Expr sums = requantize({.function = Fn::Sum, .narrowing = from_x.narrowing}, input,
                                 integer_layer(states[0], h.coding.zero, from_h));
    return integer_lstm_step(layer, sums, {states[1], cell});
  };
  return scan_steps(reshape(inputs, {steps[0], steps[1], c.values.dim(1) * std::ssize(layer.w)}),
                    {h.values, c.values}, {from_h.weights}, step);
}

}  // namespace nnc::ops
