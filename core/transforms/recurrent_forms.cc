#include <algorithm>
#include <utility>

#include "core/builder/loop.h"
#include "core/ops/movement.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

constexpr std::size_t kInputCount = kPeepholes + 1;

Exprs with_omitted(Exprs inputs) {
  inputs.resize(kInputCount);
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

// These run one direction forward, and give its last states and then y [T, B, H].
using Stepper = Exprs (*)(const CellSpec& spec, const Exprs& in, const Exprs& states);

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

// As int64, or omitted if every row is known to be full.
Expr partial_lengths(const Expr& lengths, const Dim& steps) {
  if (!lengths) return {};
  Builder& builder = lengths.builder();
  const auto is_full = [&](const Dim& length) { return length == steps; };
  const std::optional<Shape> known = builder.known_dims(lengths);
  if (known && std::ranges::all_of(*known, is_full)) return {};

  const Expr wide = cast(lengths, DType::int64);
  builder.require(binary(Fn::Min, 0 <= wide, wide <= builder.dim_scalar(steps)), Fault::bad_index,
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
    return lengths ? ops::reverse_sequences(sequence, lengths, 0, 1) : reverse(sequence, 0);
  };

  Exprs in(kInputCount);
  for (const int input : {kW, kR, kBias, kInitialH, kInitialC, kPeepholes}) {
    if (inputs[input]) in[input] = element(inputs[input], 0, direction);
  }
  in[kX] = oriented(x);
  if (lengths) in[kLengths] = unsqueeze(lengths, {1});

  Exprs states{std::exchange(in[kInitialH], {})};
  if (spec.kind == CellKind::lstm) states.push_back(std::exchange(in[kInitialC], {}));
  for (Expr& state : states) {
    if (!state) state = builder.full(x.dtype(), {x.dim(1), in[kR].dim(1)}, 0);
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

Exprs run_directions(const Recurrent& op, Exprs inputs, Stepper stepper) {
  inputs[kLengths] = partial_lengths(inputs[kLengths], inputs[kX].dim(0));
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
    if (spec_.kind == CellKind::lstm) return lstm();
    if (spec_.kind == CellKind::gru) return {gru()};
    return {activate(0, from_input_ + project(h_, in_[kR], state_bias_))};
  }

 private:
  Expr gru() const {
    const auto from_state = [&](char name, const Expr& h) {
      return project(h, gate(in_[kR], 0, name), gate(state_bias_, 0, name));
    };
    const Expr update = activate(0, gate(from_input_, 1, 'z') + from_state('z', h_));
    const Expr reset = activate(0, gate(from_input_, 1, 'r') + from_state('r', h_));
    const Expr memory =
        spec_.linear_before_reset ? reset * from_state('h', h_) : from_state('h', reset * h_);
    return (1 - update) * activate(1, gate(from_input_, 1, 'h') + memory) + update * h_;
  }

  Exprs lstm() const {
    const Expr sums = from_input_ + project(h_, in_[kR], state_bias_);
    const auto peeping = [&](char name, const Expr& c) {
      const Expr sum = gate(sums, 1, name);
      if (!in_[kPeepholes]) return activate(0, sum);
      const auto position = static_cast<std::int64_t>(std::string_view("iof").find(name));
      return activate(0, sum + c * slice(in_[kPeepholes], 0, hidden_ * position, hidden_));
    };
    const Expr before = state(kInitialC);
    const Expr input = peeping('i', before);
    const Expr forget = spec_.input_forget ? 1 - input : peeping('f', before);
    const Expr c = forget * before + input * activate(1, gate(sums, 1, 'c'));
    return {peeping('o', c) * unary(spec_.activations[2], c), c};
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

  Expr activate(std::size_t function, Expr sum) const {
    if (spec_.clip) sum = unary(Fn::Clip, sum, -*spec_.clip, *spec_.clip);
    return unary(spec_.activations[function], sum);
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
    return run_directions(*op, with_omitted(site.inputs), step_unrolled);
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
    return run_directions(*op, with_omitted(site.inputs), unrolls ? step_unrolled : step_in_loop);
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
