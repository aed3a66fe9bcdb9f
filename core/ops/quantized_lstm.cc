#include "core/builder/loop.h"
#include "core/builder/match.h"
#include "core/ops/movement.h"
#include "core/ops/quantized.h"
#include "core/ops/recurrent.h"

namespace nnc::ops {
namespace {

Expr dequantized_weights(const Expr& weights, const Expr& scale, const Expr& zero) {
  expect_rank(weights, 3, "a weight tensor");
  const auto by_direction = [](const Expr& parameter) {
    return unsqueeze(parameter, parameter.rank() == 1 ? Extents{1, 2} : Extents{1});
  };
  return transpose(dequantize({weights, by_direction(scale), by_direction(zero)}), {0, 2, 1});
}

// The next h and c, from the sums of the gates [B, 4 * H].
Exprs lstm_equations(const CellSpec& spec, const Expr& sums, const Expr& c, const Expr& peepholes) {
  enum { kInput, kOutput, kForget, kCandidate };
  const Dim& hidden = c.dim(1);
  const auto gate = [&](int index, const Expr& peeped) {
    Expr sum = slice(sums, 1, hidden * index, hidden);
    if (peepholes && peeped) sum = sum + peeped * slice(peepholes, 0, hidden * index, hidden);
    if (spec.clip) sum = unary(Fn::Clip, sum, -*spec.clip, *spec.clip);
    return unary(spec.activations[index == kCandidate ? 1 : 0], sum);
  };
  const Expr input = gate(kInput, c);
  const Expr next =
      (spec.input_forget ? 1 - input : gate(kForget, c)) * c + input * gate(kCandidate, {});
  return {gate(kOutput, next) * unary(spec.activations[2], next), next};
}

// The states after a step, and its output. In `in`, X holds the input's share of the gates, and the
// lengths are a column.
Exprs lstm_step(const CellSpec& spec, const Dim& time, const Exprs& before, const Exprs& in) {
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

// Gives h, c and y [T, B, H].
Exprs run_direction(Builder& builder, const Recurrent& op, Exprs in, int direction) {
  for (std::size_t i = kW; i < in.size(); ++i) {
    if (in[i] && i != kLengths) in[i] = element(in[i], 0, direction);
  }
  const Expr lengths = in[kLengths];
  const auto oriented = [&](const Expr& sequence) {
    if (op.direction != Direction::reverse && direction == 0) return sequence;
    return lengths ? reverse_sequences(sequence, lengths, 0, 1) : reverse(sequence, 0);
  };
  const Dim gates = in[kR].dim(1);
  const Expr bias =
      in[kBias] ? slice(in[kBias], 0, 0, gates) + slice(in[kBias], 0, gates, gates) : Expr();
  in[kX] = oriented(
      quantized_matmul(quantize_dynamically(in[kX]), {in[kW], in[kWScale], in[kWZero]}, bias));
  if (lengths) in[kLengths] = unsqueeze(lengths, {1});

  Exprs states{in[kInitialH], in[kInitialC]};
  for (Expr& state : states) {
    if (!state) state = builder.full(DType::float32, {in[kX].dim(1), in[kR].dim(0)}, 0);
  }
  Exprs results = counted_loop(builder, in[kX].dim(0), states, in,
                               std::bind_front(lstm_step, op.cells[direction]));
  for (int state = 0; lengths && state < 2; ++state) {
    results[state] = select(0 < in[kLengths], results[state], scalar_like(results[state], 0));
  }
  return {results[0], results[1], oriented(results[2])};
}

// Checks the lengths, and keeps steps that no row reaches out of the range of the input.
void apply_lengths(Builder& builder, Exprs& in) {
  const Dim steps = in[kX].dim(0);
  const Expr lengths = in[kLengths] = cast(in[kLengths], DType::int64);
  builder.require(both(0 <= lengths, lengths <= builder.dim_scalar(steps)), Fault::bad_index,
                  "a sequence length is negative or exceeds the number of steps");
  const Expr is_reached = iota_along(builder, steps, 0, 3) < reduce(Fn::Max, lengths, {0});
  in[kX] = select(is_reached, in[kX], scalar_like(in[kX], 0));
}

}  // namespace

Exprs dynamically_quantized_lstm(Exprs in, const RecurrentLayer& layer) {
  Builder& builder = in[kX].builder();
  // The float LSTM checks the operands. Its results go unused.
  Exprs floats(in.begin(), in.begin() + kWScale);
  floats[kW] = dequantized_weights(in[kW], in[kWScale], in[kWZero]);
  floats[kR] = dequantized_weights(in[kR], in[kRScale], in[kRZero]);
  Exprs unquantized = recurrent(floats, layer);
  if (!made_by<Recurrent>(unquantized[0])) return unquantized;  // they are empty

  if (in[kLengths]) apply_lengths(builder, in);
  Exprs h, c, y;
  for (int direction = 0; direction < std::ssize(layer.op.cells); ++direction) {
    const Exprs results = run_direction(builder, layer.op, in, direction);
    h.push_back(results[0]);
    c.push_back(results[1]);
    y.push_back(results[2]);
  }
  return {stack(y, 1), stack(h, 0), stack(c, 0)};
}

}  // namespace nnc::ops
