// Gradients of recurrent layers. A fused one is split into its input product, which the general
// rules cover, and its steps, which have a backward kernel. The other forms become arithmetic.
#include <algorithm>

#include "core/ops/recurrent.h"
#include "core/transforms/gradients/rules.h"
#include "core/transforms/transforms.h"
#include "kernels/gate_places.h"

namespace nnc::gradients {
namespace {

bool kernels_know_slope(const Activation& activation) {
#define NNC_IS(name, ...) activation.fn == Fn::name ||
  return NNC_GATE_SLOPES(NNC_IS) false;
#undef NNC_IS
}

bool has_backward_kernel(const Recurrent& op, const Expr& x) {
  return x.dtype() == DType::float32 && x.dim(0) != 0 &&
         std::ranges::all_of(op.cells, [](const CellSpec& spec) {
           return std::ranges::all_of(spec.activations, kernels_know_slope);
         });
}

// Where the part of the bias starts that a reset gate multiplies.
Dim reset_bias_start(const CellSpec& spec, const Dim& hidden) {
  return hidden * spec.gates() + spec.gate_offset('h', hidden);
}

// The sum of the two biases, but for that part.
Expr bias_of_sums(const CellSpec& spec, const Expr& bias, const Dim& hidden) {
  const Dim width = hidden * spec.gates();
  const Expr of_input = slice(bias, 0, 0, width);
  const Expr sum = of_input + slice(bias, 0, width, width);
  if (!spec.resets_after_product()) return sum;
  const Expr gate = bias.builder().iota(width) / bias.builder().dim_scalar(hidden);
  return select(ops::equals(gate, static_cast<double>(spec.gate_order.find('h'))), of_input, sum);
}

Exprs saving_steps(const CellSpec& spec, const Exprs& operands, const Exprs& states) {
  Exprs in = operands;
  Builder& builder = in[kX].builder();
  const Expr bias = in[kBias] ? bias_of_sums(spec, in[kBias], in[kR].dim(1)) : Expr();
  in[kX] = builder.emit(FullyConnected{.transposed_weights = true}, {in[kX], in[kW], bias});
  in[kW] = {};
  if (!spec.resets_after_product()) in[kBias] = {};
  if (in[kLengths]) in[kLengths] = ops::flattened(in[kLengths]);
  std::ranges::copy(states, in.begin() + kInitialH);
  const Exprs out = builder.emit_all(ForwardSteps{spec, builder.options().saved_gates}, in);
  Exprs results(out.begin() + ForwardSteps::kH, out.end());
  results.push_back(out[ForwardSteps::kY]);
  return results;
}

// Past a row's length, x may hold anything. The way back multiplies that by zero, which a NaN or an
// infinity would survive.
Expr without_padding(const Expr& x, const Expr& lengths) {
  const Expr column = reshape(cast(lengths, DType::int64), {x.dim(1), 1});
  return select(ops::iota_along(x.builder(), x.dim(0), 0, 3) < column, x, scalar_like(x, 0));
}

std::optional<Exprs> prepare_layer(const Site& site) {
  const auto* op = site.node.op.as<Recurrent>();
  if (!op) return std::nullopt;
  Exprs in = site.inputs;
  if (in.size() > kLengths && in[kLengths]) in[kX] = without_padding(in[kX], in[kLengths]);
  const bool is_fused = site.builder.options().recurrent == RecurrentForm::fused;
  if (!is_fused || !has_backward_kernel(*op, in[kX])) return site.builder.emit_all(*op, in);
  in.resize(kPeepholes + 1);
  return ops::run_directions(*op, in, saving_steps);
}

Graph to_arithmetic(const Graph& graph, Options options) {
  if (options.recurrent == RecurrentForm::fused) options.recurrent = RecurrentForm::loop;
  const Graph cells = expand_sequences(single_steps_to_cells(graph, options), options);
  options.recurrent = RecurrentForm::primitive;
  return expand_cells(cells, options);
}

// [T, B, N] as [T * B, N]
Expr every_step(const Expr& x) { return reshape(x, {x.dim(0) * x.dim(1), x.dim(2)}); }

}  // namespace

Graph spell_out_recurrence(const Graph& graph, const Options& options) {
  return to_arithmetic(rewrite(graph, options, prepare_layer), options);
}

void Rules::visit(const ForwardSteps& op) {
  using Forward = ForwardSteps;
  using Back = BackwardSteps;
  const CellSpec& spec = op.spec;
  const bool is_gru = spec.kind == CellKind::gru;
  const Expr& y = out(Forward::kY);
  const Dim& hidden = y.dim(2);
  const Expr previous = slice(concat({unsqueeze(in(kInitialH), {0}), y}, 0), 0, 0, y.dim(0));
  const Expr to_c = spec.kind == CellKind::lstm ? arriving(Forward::kC) : Expr();
  const Exprs back = builder().emit_all(
      Back{spec}, {out(Forward::kSaved), is_gru ? previous : Expr(), in(kR), arriving(Forward::kY),
                   in(kLengths), arriving(Forward::kH), to_c, in(kPeepholes)});
  const Expr& beside = back[Back::kBeside];
  give(kX, back[Back::kToSums]);
  give(kInitialH, back[Back::kToInitialH]);
  give(kInitialC, back[Back::kToInitialC]);
  give(kPeepholes, beside);

  const Expr to_product = every_step(spec.resets_after_product() ? beside : back[Back::kToSums]);
  const auto to_gate = [&](char gate) {
    return slice(to_product, 1, spec.gate_offset(gate, hidden), hidden);
  };
  if (wants(kBias)) {
    adjoint(kBias).add_slice(0, reset_bias_start(spec, hidden),
                             reduce(Fn::Sum, to_gate('h'), {0}, false));
  }
  if (!wants(kR)) return;
  if (!is_gru || spec.linear_before_reset) {
    return adjoint(kR).add({.first = to_product, .second = every_step(previous)});
  }
  for (const char gate : spec.gate_order) {
    const Expr factor = every_step(gate == 'h' ? beside : previous);
    adjoint(kR).add_slice(0, spec.gate_offset(gate, hidden),
                          matmul(transpose(to_gate(gate), {1, 0}), factor));
  }
}

void Rules::visit(const Recurrent&) { internal_error("a Recurrent was not spelled out"); }
void Rules::visit(const Cell&) { internal_error("a Cell was not spelled out"); }
void Rules::visit(const BackwardSteps&) {
  unsupported("the fused backward pass has no gradient of its own; add --recurrent loop");
}

}  // namespace nnc::gradients
