// The fused recurrent operators. Their states are variables among their inputs.
#include "core/ops/compressed_layers.h"
#include "importers/tflite/operator.h"

namespace nnc::tflite {
namespace {

// One direction of a layer: it maps [T, B, features] to [T, B, units].
using Run = std::function<Expr(const Expr&)>;

Expr one_step(const Operation& op, const Run& run) {
  return squeeze(run(unsqueeze(op[0], {0})), {0});
}

Expr all_steps(const Operation& op, bool time_major, const Run& run) {
  return time_major ? run(op[0]) : move_axis(run(move_axis(op[0], 1, 0)), 0, 1);
}

template <class Options>
Exprs both_directions(const Operation& op, const Options& o, std::size_t first_auxiliary,
                      const Run& forward, const Run& backward) {
  for (std::size_t i = first_auxiliary; i < op.inputs.size(); ++i) {
    if (op[i] && op[i].size() != 0) unsupported("auxiliary inputs are not supported");
  }
  const auto reversed = [&](const Expr& x) { return reverse(backward(reverse(x, 0)), 0); };
  const Exprs sides{all_steps(op, o.time_major(), forward),
                    all_steps(op, o.time_major(), reversed)};
  return o.merge_outputs() ? Exprs{concat(sides, 2)} : sides;
}

// Gives the first result. The rest are the next values of the inputs from `state` on.
Expr carrying(const Operation& op, std::size_t state, const Exprs& results) {
  for (std::size_t i = 1; i < results.size(); ++i, ++state)
    op.updates[state] = reshape(results[i], op[state].shape());
  return results[0];
}

// The weights, the recurrent weights, the bias and the state start at input `w`.
template <class Options>
Run rnn_from(const Operation& op, const Options& o, std::size_t w) {
  const ops::PlainRnn layer{op.stored(w), op.stored(w + 1), op[w + 2],
                            to_activation(o.fused_activation_function()),
                            !o.asymmetric_quantize_inputs()};
  return
      [=, &op](const Expr& x) { return carrying(op, w + 3, ops::plain_rnn(x, layer, op[w + 3])); };
}

// The weights start at input `w`, the states at `h` and any normalization's scales at `norms`.
template <class Options>
Run lstm_from(const Operation& op, const Options& o, std::size_t w = 1, std::size_t h = 18,
              std::size_t norms = 20) {
  // With integers, the last of five says how h is made. Twelve are for gates of 8 bits.
  if (op.intermediates.size() > 5) unsupported("gates of 8 bits are not supported");
  const ops::Scales hidden = op.intermediates.size() == 5 ? scales_of(*op.intermediates.back())
                                                          : ops::Scales(op.stored(h));
  const auto gates = [&](std::size_t i) -> ops::Lstm::Gates {
    return {op.stored(i), op.stored(i + 1), op.stored(i + 2), op.stored(i + 3)};
  };
  const auto bound = [](float clip) { return clip > 0 ? std::optional(clip) : std::nullopt; };
  const ops::Lstm layer{.w = gates(w),
                        .r = gates(w + 4),
                        .biases = gates(w + 11),
                        .peepholes = {op.stored(w + 8), op.stored(w + 9), {}, op.stored(w + 10)},
                        .norms = gates(norms),
                        .projection = op.stored(w + 15),
                        .projection_bias = op[w + 16],
                        .activation = to_activation(o.fused_activation_function()),
                        .cell_clip = bound(o.cell_clip()),
                        .projection_clip = bound(o.proj_clip()),
                        .symmetric = !o.asymmetric_quantize_inputs(),
                        .hidden = hidden};
  return [=, &op](const Expr& x) {
    return carrying(op, h, ops::lstm(op.stored().with(x), layer, op.stored(h), op.stored(h + 1)));
  };
}

Expr rnn(const Operation& op, const schema::RNNOptions& o) {
  return one_step(op, rnn_from(op, o, 1));
}

Expr sequence_rnn(const Operation& op, const schema::SequenceRNNOptions& o) {
  return all_steps(op, o.time_major(), rnn_from(op, o, 1));
}

Exprs two_rnns(const Operation& op, const schema::BidirectionalSequenceRNNOptions& o) {
  return both_directions(op, o, 9, rnn_from(op, o, 1), rnn_from(op, o, 5));
}

Expr lstm(const Operation& op, const schema::LSTMOptions& o) {
  if (o.kernel_type() != 0) unsupported("only the FULL kernel is supported");
  return one_step(op, lstm_from(op, o));
}

Expr sequence_lstm(const Operation& op, const schema::UnidirectionalSequenceLSTMOptions& o) {
  if (o.diagonal_recurrent_tensors()) unsupported("diagonal recurrent weights are not supported");
  return all_steps(op, o.time_major(), lstm_from(op, o));
}

Exprs two_lstms(const Operation& op, const schema::BidirectionalSequenceLSTMOptions& o) {
  const std::size_t none = op.inputs.size();
  return both_directions(op, o, 39, lstm_from(op, o, 1, 35, none), lstm_from(op, o, 18, 37, none));
}

// In integers it must say RELU, but the result's range is its only activation.
Expr svdf(const Operation& op, const schema::SVDFOptions& o) {
  ops::Wanted result = op.result();
  const Activation activation = to_activation(o.fused_activation_function());
  if (op.stored().is_real()) result.activation = activation;
  if (!op.stored().is_real() && activation.fn != Fn::Relu) unsupported("in integers it needs RELU");
  const ops::Svdf layer{op.stored(1), op.stored(2), op[3], o.rank(),
                        !o.asymmetric_quantize_inputs()};
  return carrying(op, 4, ops::svdf(op.stored(), layer, op.stored(4), result));
}

}  // namespace

Operators recurrent_operators() {
  using enum schema::BuiltinOperator;
  using enum Integers;
  constexpr std::string_view kPlain = "in integers, no peepholes, normalization or projection";
  constexpr std::string_view kTwoWays = "float activations; no auxiliary inputs";
  return {
      {BIDIRECTIONAL_SEQUENCE_LSTM, {39, 48}, handled, two_lstms, kTwoWays},
      {BIDIRECTIONAL_SEQUENCE_RNN, {9, 12}, handled, two_rnns, kTwoWays},
      {LSTM, {5, 24}, handled, lstm, kPlain},
      {RNN, {5, 5}, handled, rnn, "float activations"},
      {SVDF, {5, 5}, handled, svdf},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, {20, 24}, handled, sequence_lstm, kPlain},
      {UNIDIRECTIONAL_SEQUENCE_RNN, {5, 5}, handled, sequence_rnn, "float activations"},
  };
}

}  // namespace nnc::tflite
