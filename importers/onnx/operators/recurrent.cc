// RNN, GRU and LSTM.
#include <algorithm>
#include <cctype>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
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

// Only the functions that take an alpha or a beta use one up, in order.
std::vector<Activation> read_activations(NodeReader& node, const Strings& defaults) {
  Strings names = node.find<Strings>("activations").value_or(Strings{});
  if (names.empty()) names = defaults;
  const Floats alphas = node.reals("activation_alpha");
  const Floats betas = node.reals("activation_beta");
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

Recurrent read_recurrent(NodeReader& node, CellSpec cell, const Strings& default_activations) {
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
  std::vector<Activation> activations = read_activations(node, defaults);
  // The schema of RNN has a default of two, whatever the direction, and exporters copy it.
  if (cell.kind == CellKind::rnn && activations.size() == 2) activations.resize(directions);
  expect_count(activations.size(), defaults.size(), "attribute 'activations'");

  const std::ptrdiff_t each = std::ssize(default_activations);
  for (auto first = activations.begin(); first != activations.end(); first += each) {
    cell.activations.assign(first, first + each);
    op.cells.push_back(cell);
  }
  return op;
}

Expr swap_first_axes(const Expr& x, std::string_view what) {
  if (!x) return x;
  expect_rank(x, 3, what);
  return transpose(x, {1, 0, 2});
}

Exprs emit_batch_first(Builder& builder, const Recurrent& op, Exprs in) {
  in[kX] = swap_first_axes(in[kX], "X");
  in[kInitialH] = swap_first_axes(in[kInitialH], "initial_h");
  if (in.size() > kInitialC) in[kInitialC] = swap_first_axes(in[kInitialC], "initial_c");
  Exprs out = builder.emit_all(op, in);
  out[0] = transpose(out[0], {2, 0, 1, 3});
  for (std::size_t i = 1; i < out.size(); ++i) out[i] = swap_first_axes(out[i], "the state");
  return out;
}

Translation import_cell(NodeReader& node, const CellSpec& cell, const Strings& activations) {
  const Recurrent op = read_recurrent(node, cell, activations);
  const std::optional<std::int64_t> hidden_size = node.find<std::int64_t>("hidden_size");
  const bool batch_first = node.flag("layout");
  if (node.opset() < 7) node.ignore("output_sequence");
  return [=](Builder& builder, const Exprs& in) {
    expect_rank(in[kR], 3, "R");
    if (hidden_size && in[kR].dim(2).is_constant() && in[kR].dim(2) != *hidden_size) {
      invalid("hidden_size is {}, but R is {}", *hidden_size, in[kR].type());
    }
    if (hidden_size) builder.require_equal(in[kR].dim(2), *hidden_size, "the hidden size of R");
    return batch_first ? emit_batch_first(builder, op, in) : builder.emit_all(op, in);
  };
}

Translation import_rnn(NodeReader& node) {
  return import_cell(node, {.kind = CellKind::rnn, .gate_order = "i"}, {"Tanh"});
}

Translation import_gru(NodeReader& node) {
  const CellSpec cell{.kind = CellKind::gru,
                      .gate_order = "zrh",
                      .linear_before_reset = node.integer("linear_before_reset", 0) != 0};
  return import_cell(node, cell, {"Sigmoid", "Tanh"});
}

Translation import_lstm(NodeReader& node) {
  const CellSpec cell{
      .kind = CellKind::lstm, .gate_order = "iofc", .input_forget = node.flag("input_forget")};
  return import_cell(node, cell, {"Sigmoid", "Tanh", "Tanh"});
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", 1, {3, 6}, 2, import_gru},
    {"LSTM", 1, {3, 8}, 3, import_lstm},
    {"RNN", 1, {3, 6}, 2, import_rnn},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

}  // namespace nnc::importer
