// RNN, GRU and LSTM.
#include "core/ops/recurrent.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

RecurrentLayer read_layer(NodeReader& node, CellSpec cell, const Strings& default_activations) {
  using enum Direction;
  Recurrent op{.direction = node.choice<Direction>(
                   "direction",
                   {{"forward", forward}, {"reverse", reverse}, {"bidirectional", bidirectional}})};
  const std::size_t directions = op.direction == bidirectional ? 2 : 1;
  cell.clip = node.find<float>("clip");
  if (cell.clip && !(*cell.clip > 0)) invalid("clip must be positive, but is {}", *cell.clip);

  Strings defaults;
  for (std::size_t i = 0; i < directions; ++i) {
    defaults.insert(defaults.end(), default_activations.begin(), default_activations.end());
  }
  const Strings names = node.find<Strings>("activations").value_or(Strings{});
  std::vector<Activation> activations =
      gate_functions(names.empty() ? defaults : names, node.reals("activation_alpha"),
                     node.reals("activation_beta"));
  // The schema of RNN has a default of two, whatever the direction, and exporters copy it.
  if (cell.kind == CellKind::rnn && activations.size() == 2) activations.resize(directions);
  expect_count(activations.size(), defaults.size(), "attribute 'activations'");

  const std::ptrdiff_t each = std::ssize(default_activations);
  for (auto first = activations.begin(); first != activations.end(); first += each) {
    cell.activations.assign(first, first + each);
    op.cells.push_back(cell);
  }
  return {op, node.find<std::int64_t>("hidden_size"), node.flag("layout")};
}

RecurrentLayer read_rnn(NodeReader& node) {
  return read_layer(node, {.kind = CellKind::rnn, .gate_order = "i"}, {"Tanh"});
}

RecurrentLayer read_gru(NodeReader& node) {
  const CellSpec cell{.kind = CellKind::gru,
                      .gate_order = "zrh",
                      .linear_before_reset = node.integer("linear_before_reset", 0) != 0};
  return read_layer(node, cell, {"Sigmoid", "Tanh"});
}

RecurrentLayer read_lstm(NodeReader& node) {
  const CellSpec cell{
      .kind = CellKind::lstm, .gate_order = "iofc", .input_forget = node.flag("input_forget")};
  return read_layer(node, cell, {"Sigmoid", "Tanh", "Tanh"});
}

template <RecurrentLayer (*kRead)(NodeReader&)>
Translation import_recurrent(NodeReader& node) {
  if (node.opset() < 7) node.ignore("output_sequence");
  return [layer = kRead(node)](const Exprs& in) { return recurrent(in, layer); };
}

Translation import_quantized_lstm(NodeReader& node) {
  if (node.has("layout")) invalid("it has no attribute 'layout'");
  return
      [layer = read_lstm(node)](const Exprs& in) { return dynamically_quantized_lstm(in, layer); };
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", 1, {3, 6}, 2, import_recurrent<read_gru>},
    {"LSTM", 1, {3, 8}, 3, import_recurrent<read_lstm>},
    {"RNN", 1, {3, 6}, 2, import_recurrent<read_rnn>},
    {"com.microsoft.DynamicQuantizeLSTM", 1, {3, 12}, 3, import_quantized_lstm},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

}  // namespace nnc::importer
