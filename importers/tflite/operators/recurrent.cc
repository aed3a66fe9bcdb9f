// The fused recurrent operators. Their states are variables among their inputs.
#include "importers/tflite/operators/weights.h"

namespace nnc::tflite {
namespace {

// One direction of a layer: it maps [T, B, features] to [T, B, units].
using Run = std::function<Expr(const Expr&)>;

Expr one_step(const Operation& op, const Run& run) {
  ops::expect_rank(op[0], 2, "the input");
  return squeeze(run(unsqueeze(op[0], {0})), {0});
}

Expr all_steps(const Operation& op, bool time_major, const Run& run) {
  ops::expect_rank(op[0], 3, "the input");
  return time_major ? run(op[0]) : move_axis(run(move_axis(op[0], 1, 0)), 0, 1);
}

template <class Options>
Exprs both_directions(const Operation& op, const Options& o, std::size_t first_auxiliary,
                      const Run& forward, const Run& backward) {
  for (std::size_t i = first_auxiliary; i < op.inputs.size(); ++i) {
    if (op[i] && op[i].size() != 0) unsupported("auxiliary inputs are not supported");
  }
  const Exprs sides{all_steps(op, o.time_major(), forward),
                    all_steps(op, o.time_major(),
                              [&](const Expr& x) { return reverse(backward(reverse(x, 0)), 0); })};
  return o.merge_outputs() ? Exprs{concat(sides, 2)} : sides;
}

// A state may have any shape that holds a row for each of the batch.
Expr state_rows(const Operation& op, std::size_t input, const Expr& x) {
  return reshape(op[input], {x.dim(1), op[input].size() / max(x.dim(1), 1)});
}

void carry(const Operation& op, std::size_t input, const Expr& next) {
  op.updates[input] = reshape(next, op[input].shape());
}

// ---- RNN

// The weights, the recurrent weights, the bias and the state start at input `first`.
template <class Options>
Run rnn_from(const Operation& op, const Options& o, std::size_t first) {
  return [&op, &o, first](const Expr& x) {
    const bool asymmetric = o.asymmetric_quantize_inputs();
    const Exprs results = ops::plain_rnn(
        x, matrix_of(op, first, asymmetric), matrix_of(op, first + 1, asymmetric), op[first + 2],
        state_rows(op, first + 3, x), to_activation(o.fused_activation_function()));
    carry(op, first + 3, results[1]);
    return results[0];
  };
}

Expr rnn(const Operation& op, const schema::RNNOptions& o) {
  return one_step(op, rnn_from(op, o, 1));
}

Expr sequence_rnn(const Operation& op, const schema::SequenceRNNOptions& o) {
  return all_steps(op, o.time_major(), rnn_from(op, o, 1));
}

Exprs bidirectional_rnn(const Operation& op, const schema::BidirectionalSequenceRNNOptions& o) {
  return both_directions(op, o, 9, rnn_from(op, o, 1), rnn_from(op, o, 5));
}

// ---- LSTM

// Where a direction's inputs are. Each list is of the gates i, f, c and o.
struct LstmInputs {
  std::size_t w, h;
  std::size_t norms = SIZE_MAX / 2;  // none
  std::size_t r = w + 4, peepholes = w + 8, biases = w + 11, projection = w + 15, c = h + 1;
};

constexpr LstmInputs kOneDirection{1, 18, 20};

std::optional<float> bound(float clip) { return clip > 0 ? std::optional(clip) : std::nullopt; }

// Without an input gate, i is 1 - f: the same gate with its terms negated.
template <class Options>
ops::Lstm float_lstm(const Operation& op, const Options& o, const LstmInputs& at) {
  const bool is_coupled = !op[at.w];
  const bool asymmetric = o.asymmetric_quantize_inputs();
  const auto matrices = [&](std::size_t first) {
    std::vector<ops::Matrix> gates;
    for (std::size_t gate = 0; gate < 4; ++gate) {
      gates.push_back(matrix_of(op, first + (gate == 0 && is_coupled ? 1 : gate), asymmetric));
    }
    Expr& factor = gates[0].scales ? gates[0].scales : gates[0].values;
    if (is_coupled) factor = -factor;
    return ops::joined_rows(gates);
  };
  const auto vectors = [&](std::size_t first, std::size_t count, double coupled_sign) {
    Exprs gates;
    for (std::size_t gate = 0; gate < count && op[first + 1]; ++gate) {
      gates.push_back(gate == 0 && is_coupled ? op.decoded(first + 1) * coupled_sign
                                              : op.decoded(first + gate));
    }
    return gates.empty() ? Expr() : stack(gates, 0);
  };
  return {.w = matrices(at.w),
          .r = matrices(at.r),
          .bias = ops::flattened(vectors(at.biases, 4, -1)),
          .peepholes = vectors(at.peepholes, 3, -1),
          .norms = vectors(at.norms, 4, 1),
          .projection = matrix_of(op, at.projection, asymmetric),
          .projection_bias = op[at.projection + 1],
          .activation = to_activation(o.fused_activation_function()),
          .cell_clip = bound(o.cell_clip()),
          .projection_clip = bound(o.proj_clip())};
}

template <class Options>
ops::IntegerLstm lstm_of_integers(const Operation& op, const Options& o, const LstmInputs& at) {
  constexpr std::size_t kIntermediates = 5;  // the last has the coding of h
  if (op[at.peepholes + 1] || op[at.norms + 1] || op[at.projection] ||
      op.intermediates.size() != kIntermediates ||
      o.fused_activation_function() != schema::ActivationFunctionType::TANH) {
    unsupported(
        "an LSTM of integers needs TANH and {} intermediates, and can have no peepholes, "
        "normalization or projection",
        kIntermediates);
  }
  ops::IntegerLstm layer{.hidden = coding_of(*op.intermediates.back()),
                         .cell_clip = bound(o.cell_clip())};
  layer.hidden = {op[at.h].dtype(), layer.hidden.scale, layer.hidden.zero};
  for (std::size_t gate = op[at.w] ? 0 : 1; gate < 4; ++gate) {
    layer.w.push_back(op.coded(at.w + gate));
    layer.r.push_back(op.coded(at.r + gate));
    layer.biases.push_back(op[at.biases + gate]);
  }
  return layer;
}

template <class Options>
Run lstm_from(const Operation& op, const Options& o, const LstmInputs& at) {
  return [&op, &o, at](const Expr& x) {
    const Expr h = state_rows(op, at.h, x), c = state_rows(op, at.c, x);
    const Exprs results =
        is_float(x.dtype())
            ? ops::lstm(x, float_lstm(op, o, at), h, c)
            : ops::integer_lstm({x, op.coded().coding}, lstm_of_integers(op, o, at),
                                {h, op.coded(at.h).coding}, {c, op.coded(at.c).coding});
    carry(op, at.h, results[1]);
    carry(op, at.c, results[2]);
    return results[0];
  };
}

Expr lstm(const Operation& op, const schema::LSTMOptions& o) {
  if (o.kernel_type() != 0 || op.inputs.size() <= kOneDirection.c)
    unsupported("only the FULL kernel is supported");
  return one_step(op, lstm_from(op, o, kOneDirection));
}

Expr sequence_lstm(const Operation& op, const schema::UnidirectionalSequenceLSTMOptions& o) {
  if (o.diagonal_recurrent_tensors()) unsupported("diagonal recurrent weights are not supported");
  return all_steps(op, o.time_major(), lstm_from(op, o, kOneDirection));
}

Exprs bidirectional_lstm(const Operation& op, const schema::BidirectionalSequenceLSTMOptions& o) {
  return both_directions(op, o, 39, lstm_from(op, o, {1, 35}), lstm_from(op, o, {18, 37}));
}

// ---- SVDF

Expr svdf(const Operation& op, const schema::SVDFOptions& o) {
  enum { kInput, kFeatureWeights, kTaps, kSumBias, kMemory };
  ops::expect_rank(op[kInput], 2, "the input");
  ops::expect_rank(op[kTaps], 2, "the time weights");
  const auto remember = [&](const Expr& features) {
    const Expr before = reshape(op[kMemory], ops::joined({op[kInput].dim(0)}, op[kTaps].shape()));
    const Expr memory = ops::svdf_memory(before, features);
    carry(op, kMemory, memory);
    return memory;
  };
  if (is_float(op[kInput].dtype())) {
    const Expr features =
        ops::apply(matrix_of(op, kFeatureWeights, o.asymmetric_quantize_inputs()), op[kInput]);
    return unary(to_activation(o.fused_activation_function()),
                 ops::svdf_sums(remember(features), op.decoded(kTaps), op[kSumBias], o.rank()));
  }

  // The result's range is its only activation.
  if (o.fused_activation_function() != schema::ActivationFunctionType::RELU)
    unsupported("an SVDF of integers needs RELU");
  const ops::Coding from = op.coded(kInput).coding, kept = op.coded(kMemory).coding,
                    to = op.result();
  const ops::Coded weights = op.coded(kFeatureWeights), taps = op.coded(kTaps);
  if (kept.zero != 0 || taps.coding.zero != 0)
    unsupported("the state and the time weights can have no zero point");
  const Expr features = ops::integer_layer(
      op[kInput], from.zero,
      {.weights = weights.values,
       .weights_zero = weights.coding.zero,
       .multipliers = {ops::to_multiplier(from.scale * weights.coding.scale / kept.scale)},
       .narrowing = kept.narrowing()});
  return ops::requantize(
      {.multiplier = ops::to_multiplier(kept.scale * taps.coding.scale / to.scale),
       .narrowing = to.narrowing()},
      ops::svdf_sums(remember(features), taps.values, op[kSumBias], o.rank()));
}

}  // namespace

Operators recurrent_operators() {
  using enum schema::BuiltinOperator;
  using enum Integers;
  return {
      {BIDIRECTIONAL_SEQUENCE_LSTM,
       {39, 48},
       handled,
       bidirectional_lstm,
       "float activations; no auxiliary inputs"},
      {BIDIRECTIONAL_SEQUENCE_RNN,
       {9, 12},
       handled,
       bidirectional_rnn,
       "float activations; no auxiliary inputs"},
      {LSTM,
       {5, 24},
       handled,
       lstm,
       "the FULL kernel; in integers, as UNIDIRECTIONAL_SEQUENCE_LSTM"},
      {RNN, {5, 5}, handled, rnn, "float activations"},
      {SVDF, {5, 5}, handled, svdf},
      {UNIDIRECTIONAL_SEQUENCE_LSTM,
       {20, 24},
       handled,
       sequence_lstm,
       "no diagonal weights; in integers, no peepholes, normalization or projection"},
      {UNIDIRECTIONAL_SEQUENCE_RNN, {5, 5}, handled, sequence_rnn, "float activations"},
  };
}

}  // namespace nnc::tflite
