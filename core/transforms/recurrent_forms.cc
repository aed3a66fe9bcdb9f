#include <algorithm>
#include <utility>

#include "core/builder/loop.h"
#include "core/ops/recurrent.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

using ops::activate_gate;

Exprs with_omitted(Exprs inputs) {
  inputs.resize(kPeepholes + 1);
  return inputs;
}

// ---- A sequence as cells

// The states after one step, and then the step's output. `in` are the inputs of one direction, of
// which the lengths are a column.
Exprs step(const CellSpec& spec, Exprs in, const Expr& x, const Dim& time, const Exprs& before) {
  Builder& builder = x.builder();
  const Expr lengths = std::exchange(in[kLengths], {});
  in[kX] = x;
  std::ranges::copy(before, in.begin() + kInitialH);
  Exprs after = builder.emit_all(Cell{spec}, in);
  Expr y = after[0];
  if (lengths) {
    const Expr is_running = builder.dim_scalar(time) < lengths;
    for (std::size_t i = 0; i < after.size(); ++i) {
      after[i] = select(is_running, after[i], before[i]);
    }
    y = select(is_running, y, scalar_like(y, 0));
  }
  after.push_back(y);
  return after;
}

Exprs step_in_loop(const CellSpec& spec, const Exprs& in, const Exprs& states) {
  const auto body = [&](const Dim& time, const Exprs& carried, const Exprs& captures) {
    const Expr& x = captures[kX];
    return step(spec, captures, gather(x, x.builder().dim_scalar(time), 0), time, carried);
  };
  return counted_loop(in[kX].builder(), in[kX].dim(0), states, in, body);
}

Exprs step_unrolled(const CellSpec& spec, const Exprs& in, const Exprs& initial) {
  const std::int64_t steps = in[kX].dim(0).value();
  const std::int64_t limit = in[kX].builder().options().limits.max_unroll;
  if (steps > limit) over_limit("it has {} steps, more than --max-unroll {}", steps, limit);
  Exprs states = initial;
  Exprs outputs;
  for (std::int64_t time = 0; time < steps; ++time) {
    states = step(spec, in, element(in[kX], 0, time), time, states);
    outputs.push_back(states.back());
    states.pop_back();
  }
  const Expr& h = states[0];
  states.push_back(steps == 0 ? h.builder().full(h.dtype(), {0, h.dim(0), h.dim(1)}, 0)
                              : stack(outputs, 0));
  return states;
}

// ---- A cell as arithmetic

class CellEquations {
 public:
  CellEquations(const CellSpec& spec, const Exprs& in)
      : spec_(spec), in_(in), hidden_(in[kR].dim(1)) {
    const Dim rows = hidden_ * spec.gates();
    if (in[kBias]) {
      input_bias_ = slice(in[kBias], 0, 0, rows);
      state_bias_ = slice(in[kBias], 0, rows, rows);
    }
    h_ = state(kInitialH);
    from_input_ = project(in[kX], in[kW], input_bias_);
  }

  Exprs results() const {
    if (spec_.kind == CellKind::gru) return {gru()};
    const Expr sums = from_input_ + project(h_, in_[kR], state_bias_);
    if (spec_.kind == CellKind::rnn) return {activate_gate(spec_, 0, sums)};
    return ops::lstm_equations(spec_, sums, state(kInitialC), in_[kPeepholes]);
  }

 private:
  Expr gru() const {
    const auto from_state = [&](char name, const Expr& h) {
      return project(h, gate(in_[kR], 0, name), gate(state_bias_, 0, name));
    };
    const Expr update = activate_gate(spec_, 0, gate(from_input_, 1, 'z') + from_state('z', h_));
    const Expr reset = activate_gate(spec_, 0, gate(from_input_, 1, 'r') + from_state('r', h_));
    const Expr memory =
        spec_.linear_before_reset ? reset * from_state('h', h_) : from_state('h', reset * h_);
    return (1 - update) * activate_gate(spec_, 1, gate(from_input_, 1, 'h') + memory) + update * h_;
  }

  Expr state(RecurrentInput input) const {
    const Expr& x = in_[kX];
    return in_[input] ? in_[input] : x.builder().full(x.dtype(), {x.dim(0), hidden_}, 0);
  }

  static Expr project(const Expr& x, const Expr& weights, const Expr& bias) {
    return x.builder().emit(FullyConnected{.transposed_weights = true}, {x, weights, bias});
  }

  Expr gate(const Expr& gates, int axis, char name) const {
    const auto position = static_cast<std::int64_t>(spec_.gate_order.find(name));
    return gates ? slice(gates, axis, hidden_ * position, hidden_) : Expr();
  }

  const CellSpec& spec_;
  const Exprs& in_;
  Dim hidden_;
  Expr input_bias_;
  Expr state_bias_;
  Expr h_;
  Expr from_input_;
};

bool has_fused_kernel(const Site& site) { return site.inputs[kX].dtype() == DType::float32; }

}  // namespace

Graph single_steps_to_cells(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    const auto* op = site.node.op.as<Recurrent>();
    if (!op || site.inputs[kX].dim(0) != 1) return std::nullopt;
    return ops::run_directions(*op, with_omitted(site.inputs), step_unrolled);
  });
}

Graph expand_sequences(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const auto* op = site.node.op.as<Recurrent>();
    if (!op) return std::nullopt;
    if (options.recurrent == RecurrentForm::fused && has_fused_kernel(site)) return std::nullopt;
    const Dim& steps = site.inputs[kX].dim(0);
    const bool unrolls =
        steps == 0 || (options.recurrent == RecurrentForm::unrolled && steps.is_constant());
    return ops::run_directions(*op, with_omitted(site.inputs),
                               unrolls ? step_unrolled : step_in_loop);
  });
}

Graph expand_cells(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const auto* op = site.node.op.as<Cell>();
    if (!op) return std::nullopt;
    if (options.recurrent != RecurrentForm::primitive && has_fused_kernel(site))
      return std::nullopt;
    return CellEquations(op->spec, with_omitted(site.inputs)).results();
  });
}

}  // namespace nnc
