#include "core/ops/recurrent.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/builder/loop.h"
#include "core/builder/match.h"
#include "core/ops/movement.h"
#include "core/ops/quantized.h"

namespace nnc::ops {
namespace {

struct KnownActivation {
  std::string_view name;  // in lower case
  Activation defaults;
  int parameters;  // how many of alpha and beta it takes
};

constexpr KnownActivation kActivations[] = {
    {"affine", {Fn::Affine, 1, 0}, 2},
    {"elu", {Fn::Elu, 1}, 1},
    {"hardsigmoid", {Fn::HardSigmoid, 0.2F, 0.5F}, 2},
    {"leakyrelu", {Fn::LeakyRelu, 0.01F}, 1},
    {"relu", {Fn::Relu}, 0},
    {"scaledtanh", {Fn::ScaledTanh, 1, 1}, 2},
    {"sigmoid", {Fn::Sigmoid}, 0},
    {"softplus", {Fn::Softplus}, 0},
    {"softsign", {Fn::Softsign}, 0},
    {"tanh", {Fn::Tanh}, 0},
    {"thresholdedrelu", {Fn::ThresholdedRelu, 1}, 1},
};

const KnownActivation& find_activation(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (const KnownActivation& known : kActivations) {
    if (known.name == lower) return known;
  }
  unsupported("activation {} is unknown", quote(name));
}

Expr swap_first_axes(const Expr& x, std::string_view what) {
  if (!x) return x;
  expect_rank(x, 3, what);
  return transpose(x, {1, 0, 2});
}

// One input may fix the batch where another names it, but what a loop carries must keep its type.
Expr with_batch_of(const Expr& x, const Expr& rows) {
  if (!rows || rows.dim(0) == x.dim(1)) return rows;
  return reshape(rows, joined({x.dim(1)}, subshape(rows.shape(), 1, rows.rank())));
}

// As int64, or omitted if every row is known to be full.
Expr partial_lengths(const Expr& lengths, const Dim& steps) {
  if (!lengths) return {};
  Builder& builder = lengths.builder();
  const auto is_full = [&](const Dim& length) { return length == steps; };
  const std::optional<Shape> known = builder.known_dims(lengths);
  if (known && std::ranges::all_of(*known, is_full)) return {};

  const Expr wide = cast(lengths, DType::int64);
  builder.require(both(0 <= wide, wide <= builder.dim_scalar(steps)), Fault::bad_index,
                  "a sequence length is negative or more than the number of steps");
  return wide;
}

// Gives y [T, B, H] and then the last states [B, H].
Exprs run_direction(const Recurrent& op, const Exprs& inputs, std::size_t direction,
                    Stepper stepper) {
  const CellSpec& spec = op.cells[direction];
  const Expr& x = inputs[kX];
  const Expr& lengths = inputs[kLengths];
  Builder& builder = x.builder();
  const auto oriented = [&](const Expr& sequence) {
    if (op.direction != Direction::reverse && direction == 0) return sequence;
    if (sequence.dim(0) == 1) return sequence;
    return lengths ? reverse_sequences(sequence, lengths, 0, 1) : reverse(sequence, 0);
  };

  Exprs in(inputs.size());
  for (std::size_t input = kW; input < inputs.size(); ++input) {
    if (inputs[input] && input != kLengths) in[input] = element(inputs[input], 0, direction);
  }
  in[kX] = oriented(x);
  if (lengths) in[kLengths] = unsqueeze(lengths, {1});

  Exprs states{std::exchange(in[kInitialH], {})};
  if (spec.kind == CellKind::lstm) states.push_back(std::exchange(in[kInitialC], {}));
  for (Expr& state : states) {
    state = state ? with_batch_of(x, state) : builder.full(x.dtype(), {x.dim(1), in[kR].dim(1)}, 0);
  }

  states = stepper(spec, in, states);
  Exprs results{oriented(states.back())};
  states.pop_back();
  // A row without steps ends in zeros, whatever it started from.
  const Expr taken = lengths ? in[kLengths] : builder.dim_scalar(x.dim(0));
  const bool has_steps = !lengths && provably_lt(0, x.dim(0));
  for (const Expr& state : states) {
    results.push_back(has_steps ? state : select(0 < taken, state, scalar_like(state, 0)));
  }
  return results;
}

Expr dequantized_weights(const Expr& weights, const Expr& scale, const Expr& zero) {
  expect_rank(weights, 3, "a weight tensor");
  const auto by_direction = [](const Expr& parameter) {
    return unsqueeze(parameter, parameter.rank() == 1 ? Extents{1, 2} : Extents{1});
  };
  return transpose(dequantize({weights, by_direction(scale), by_direction(zero)}), {0, 2, 1});
}

// The states after a step, and its output. In `in`, X holds the input's share of the gates, and the
// lengths are a column.
Exprs quantized_step(const CellSpec& spec, const Dim& time, const Exprs& before, const Exprs& in) {
  const Expr now = in[kX].builder().dim_scalar(time);
  const auto while_running = [&](const Expr& value, const Expr& otherwise) {
    return in[kLengths] ? select(now < in[kLengths], value, otherwise) : value;
  };
  const Expr zero = scalar_like(before[0], 0);
  // A row counts toward the range of the state for as long as it has an output.
  const Expr h = in[kLengths] ? select(now <= in[kLengths], before[0], zero) : before[0];
  const Expr from_state =
      quantized_matmul(quantize_dynamically(h), {in[kR], in[kRScale], in[kRZero]});
  const Exprs after =
      lstm_equations(spec, gather(in[kX], now, 0) + from_state, before[1], in[kPeepholes]);
  return {while_running(after[0], before[0]), while_running(after[1], before[1]),
          while_running(after[0], zero)};
}

Exprs quantized_steps(const CellSpec& spec, const Exprs& operands, const Exprs& states) {
  Exprs in = operands;
  Builder& builder = in[kX].builder();
  const Dim steps = in[kX].dim(0);
  if (in[kLengths]) {  // Steps that no row reaches stay out of the range of the input.
    const Expr is_reached = iota_along(builder, steps, 0, 3) < reduce(Fn::Max, in[kLengths], {0});
    in[kX] = select(is_reached, in[kX], scalar_like(in[kX], 0));
  }
  const Dim gates = in[kR].dim(1);
  const Expr bias =
      in[kBias] ? slice(in[kBias], 0, 0, gates) + slice(in[kBias], 0, gates, gates) : Expr();
  in[kX] = quantized_matmul(quantize_dynamically(in[kX]), {in[kW], in[kWScale], in[kWZero]}, bias);
  return counted_loop(builder, steps, states, in, std::bind_front(quantized_step, spec));
}

}  // namespace

std::vector<Activation> gate_functions(const std::vector<std::string>& names,
                                       const std::vector<float>& alphas,
                                       const std::vector<float>& betas) {
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const KnownActivation& known = find_activation(name);
    Activation activation = known.defaults;
    if (known.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
    activations.push_back(activation);
  }
  return activations;
}

Exprs recurrent(Exprs in, const RecurrentLayer& layer) {
  const auto& [op, hidden_size, batch_first] = layer;
  Builder& builder = in[kX].builder();
  expect_rank(in[kR], 3, "R");
  if (hidden_size && in[kR].dim(2).is_constant() && in[kR].dim(2) != *hidden_size) {
    invalid("hidden_size is {}, but R is {}", *hidden_size, in[kR].type());
  }
  if (hidden_size) builder.require_equal(in[kR].dim(2), *hidden_size, "the hidden size of R");
  if (!batch_first) return builder.emit_all(op, in);

  in[kX] = swap_first_axes(in[kX], "X");
  in[kInitialH] = swap_first_axes(in[kInitialH], "initial_h");
  if (in.size() > kInitialC) in[kInitialC] = swap_first_axes(in[kInitialC], "initial_c");
  Exprs out = builder.emit_all(op, in);
  out[0] = transpose(out[0], {2, 0, 1, 3});
  for (std::size_t i = 1; i < out.size(); ++i) out[i] = swap_first_axes(out[i], "the state");
  return out;
}

Exprs run_directions(const Recurrent& op, Exprs inputs, Stepper stepper) {
  const Expr x = inputs[kX];
  inputs[kLengths] = with_batch_of(x, partial_lengths(inputs[kLengths], x.dim(0)));
  std::vector<Exprs> directions;
  for (std::size_t direction = 0; direction < op.cells.size(); ++direction) {
    directions.push_back(run_direction(op, inputs, direction, stepper));
  }
  Exprs results;
  for (std::size_t result = 0; result < directions[0].size(); ++result) {
    Exprs parts;
    for (const Exprs& direction : directions) parts.push_back(direction[result]);
    results.push_back(stack(parts, result == 0 ? 1 : 0));
  }
  return results;
}

Expr activate_gate(const CellSpec& spec, std::size_t function, Expr sum) {
  if (spec.clip) sum = unary(Fn::Clip, sum, -*spec.clip, *spec.clip);
  return unary(spec.activations[function], sum);
}

Exprs lstm_equations(const CellSpec& spec, const Expr& sums, const Expr& before,
                     const Expr& peepholes, const GateNorms& norms) {
  constexpr float kEpsilon = 1e-8F;
  const auto part = [&](const Expr& gates, std::string_view order, char name) {
    return slice(gates, -1, before.dim(1) * static_cast<std::int64_t>(order.find(name)),
                 before.dim(1));
  };
  const auto gate = [&](char name, const Expr& peeped) {
    Expr sum = part(sums, spec.gate_order, name);
    if (peepholes && peeped) sum = sum + peeped * part(peepholes, "iof", name);
    if (norms.scales) {
      sum = sum.builder().emit(Normalize{1, kEpsilon},
                               {sum, part(norms.scales, spec.gate_order, name),
                                part(norms.biases, spec.gate_order, name)});
    }
    return activate_gate(spec, name == 'c' ? 1 : 0, sum);
  };
  const Expr input = gate('i', before);
  const Expr forget = spec.input_forget ? 1 - input : gate('f', before);
  Expr c = forget * before + input * gate('c', {});
  if (spec.cell_clip) c = unary(Fn::Clip, c, -*spec.cell_clip, *spec.cell_clip);
  return {gate('o', c) * unary(spec.activations[2], c), c};
}

Exprs dynamically_quantized_lstm(Exprs in, const RecurrentLayer& layer) {
  // The float LSTM checks the operands. Its results go unused.
  Exprs floats(in.begin(), in.begin() + kWScale);
  floats[kW] = dequantized_weights(in[kW], in[kWScale], in[kWZero]);
  floats[kR] = dequantized_weights(in[kR], in[kRScale], in[kRZero]);
  Exprs unquantized = recurrent(floats, layer);
  if (!made_by<Recurrent>(unquantized[0])) return unquantized;  // they are empty

  for (const int state : {kInitialH, kInitialC}) {
    if (!in[state]) in[state] = in[kX].builder().full(DType::float32, unquantized[1].shape(), 0);
  }
  return run_directions(layer.op, in, quantized_steps);
}

}  // namespace nnc::ops
