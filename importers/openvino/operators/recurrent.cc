// Cells and sequences. The batch comes first, an LSTM's gates are f, i, c, o, and the two biases of
// a gate are summed.
#include "core/ops/recurrent.h"

#include <cmath>

#include "core/ops/formulas.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

CellSpec read_cell_spec(Layer& layer, CellKind kind) {
  CellSpec spec{.kind = kind, .gate_order = "i"};
  Words names = {"tanh"};
  if (kind == CellKind::gru) {
    spec.gate_order = "zrh";
    spec.linear_before_reset = layer.flag("linear_before_reset", false);
    names = {"sigmoid", "tanh"};
  } else if (kind == CellKind::lstm) {
    spec.gate_order = "fico";
    names = {"sigmoid", "tanh", "tanh"};
  }
  if (const Words given = split_list(layer.find("activations").value_or("")); !given.empty()) {
    ops::expect_count(given.size(), names.size(), "activations");
    names = given;
  }
  for (std::string& name : names) {
    name = lower_case(name);
    if (name != "sigmoid" && name != "tanh" && name != "relu")
      unsupported("the activation {} is not supported", quote(name));
  }
  // None of those three has a parameter.
  layer.find("activations_alpha");
  layer.find("activations_beta");
  spec.activations = ops::gate_functions(names, {}, {});

  const auto clip = static_cast<float>(layer.real("clip", 0));
  if (!(clip >= 0)) invalid("clip must not be negative, but is {}", clip);
  if (clip > 0 && std::isfinite(clip)) spec.clip = clip;
  return spec;
}

// X, the states, `skipped` others, W, R and B, in the order of the op classes.
Exprs cell_operands(const Inputs& in, const CellSpec& spec, std::int64_t hidden, int skipped) {
  const bool has_c = spec.kind == CellKind::lstm;
  const std::size_t w = (has_c ? 3 : 2) + skipped;
  in.builder.require_equal(in[w + 1].dim(-1), hidden, "the last dimension of R (hidden_size)");
  return {in[0],
          in[w],
          in[w + 1],
          ops::unsummed_biases(spec, in[w + 2], hidden),
          {},
          in[1],
          has_c ? in[2] : Expr()};
}

template <CellKind kKind>
Translation read_cell(Layer& layer) {
  if (kKind == CellKind::lstm && layer.opset() < 4) {
    layer.choice<bool>("weights_format", {{"fico", true}});
    if (layer.flag("input_forget", false) || layer.input_ports.size() > 6)
      unsupported("peepholes and coupled gates are not supported");
  } else if (layer.input_ports.size() > 6) {
    invalid("it cannot have {} inputs", layer.input_ports.size());
  }
  const CellSpec spec = read_cell_spec(layer, kKind);
  return [spec, hidden = layer.integer("hidden_size")](const Inputs& in) {
    return in.builder.emit_all(Cell{spec}, cell_operands(in, spec, hidden, 0));
  };
}

template <CellKind kKind>
Translation read_sequence(Layer& layer) {
  using enum Direction;
  const auto direction = layer.choice<Direction>(
      "direction", {{"forward", forward}, {"reverse", reverse}, {"bidirectional", bidirectional}});
  const CellSpec spec = read_cell_spec(layer, kKind);
  const Recurrent op{std::vector(direction == bidirectional ? 2 : 1, spec), direction};
  return [op, hidden = layer.integer("hidden_size")](const Inputs& in) {
    Exprs operands = cell_operands(in, op.cells[0], hidden, 1);
    const Expr lengths = in[kKind == CellKind::lstm ? 3 : 2];
    ops::expect_integer(lengths, "sequence_lengths");
    ops::expect_shape(lengths, {in[0].dim(0)}, "sequence_lengths");
    if (!ops::are_all_steps(lengths, in[0].dim(1)))
      operands[kLengths] = cast(lengths, DType::int64);
    Exprs results = ops::recurrent(operands, {.op = op, .batch_first = true});
    results[0] = move_axis(results[0], 2, 1);
    return results;
  };
}

constexpr Operator kRecurrentOperators[] = {
    {"GRUCell", {4, 5}, read_cell<CellKind::gru>},
    {"GRUSequence", {6, 6}, read_sequence<CellKind::gru>},
    {"LSTMCell", {5, 7}, read_cell<CellKind::lstm>, "without opset1's peepholes and coupled gates"},
    {"LSTMSequence", {7, 7}, read_sequence<CellKind::lstm>, "from opset5", 5},
    {"RNNCell", {4, 5}, read_cell<CellKind::rnn>},
    {"RNNSequence", {6, 6}, read_sequence<CellKind::rnn>},
};

}  // namespace

Operators recurrent_operators() { return kRecurrentOperators; }

}  // namespace nnc::openvino
