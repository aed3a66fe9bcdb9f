// Specializes a Loop. It stays a loop if its body has one type for all iterations, and is unrolled
// if not: where carried shapes vary, sequences are carried, or the iteration decides a shape.
#include <algorithm>
#include <variant>

#include "core/builder/loop_parts.h"

namespace nnc {
namespace {

const Type kIterationType{DType::int64, {}};

// An imported body has neither types nor counts of uses.
bool is_specialized(const Graph& body) { return body.inputs[0]->type == kIterationType; }

// As a dimension, the iteration makes x[i] and x[i : i + 1] views of a known size.
Dim measure_iteration(const Expr& input, std::int64_t trips) {
  return input.builder().measure(input, "iteration", {0, std::max<std::int64_t>(trips - 1, 1)});
}

Expr iteration_for(const LoopParts& loop, const Expr& input) {
  const Graph& body = *loop.op.body;
  const auto reads = [&](auto& node) { return std::ranges::count(node->inputs, body.inputs[0]); };
  if (is_specialized(body) || std::ranges::none_of(body.nodes(), reads)) return input;
  Dim iteration = measure_iteration(input, most_trips(loop));
  // A range cannot say that it is below a symbolic count, but this does.
  const auto count = loop.count ? loop.builder.known_dims(loop.count) : std::nullopt;
  if (count && !is_constant(*count) && provably_le(1, count->at(0))) {
    iteration = min(iteration, count->at(0) - 1);
  }
  return input.builder().dim_scalar(iteration);
}

bool has_sequence(const Exprs& values) {
  return std::ranges::any_of(values,
                             [](const Expr& x) { return x.structure() != Structure::tensor; });
}

// The results of the loop, or why it cannot stay one.
std::variant<Exprs, std::string> keep_loop(const LoopParts& loop) {
  const std::string carries_sequence = "it carries a sequence";
  if (has_sequence(loop.carried)) return carries_sequence;
  const Graph& old = *loop.op.body;
  const Captures captures(is_specialized(old) ? used(loop.captures, {&old}) : loop.captures);
  const Exprs operands = loop.carried + captures.inputs();
  const std::size_t carried = loop.carried.size();
  Variation why;
  const auto build = [&](Builder& inner, const Exprs& in) {
    const Exprs controls{iteration_for(loop, in[0]), inner.scalar(DType::boolean, 1)};
    const Exprs outer = captures.inside(inner, rest(in, kLoopControls + carried));
    Exprs out = inner.inline_graph(old, controls + part(in, kLoopControls, carried) + outer);
    out[0] = loop.condition ? body_condition(out[0]) : controls[1];
    if (has_sequence(part(out, 1, carried))) why = carries_sequence;
    return why ? Exprs() : out;
  };
  // What is wrong for an iteration in general may be right for those that run.
  const TypedSubgraph typed = try_subgraph(loop.builder, body_inputs(operands), build);
  forget_failure(loop.builder);
  if (why || typed.misfit) return why ? *why : typed.misfit->what();
  const Subgraph body = with_steady_sizes(loop, typed.graph, operands);
  if (const Variation varies = size_variation(loop, *body)) return *varies;
  return append_loop(loop, body, operands);
}

}  // namespace

Expr body_condition(const Expr& x) {
  return control_scalar(x, DType::boolean, "the body's condition");
}

std::vector<Type> body_inputs(const Exprs& operands) {
  std::vector<Type> types{kIterationType, {DType::boolean, {}}};
  for (const Expr& operand : operands) types.push_back(operand.type());
  return types;
}

Exprs emit_loop(Builder& builder, const Loop& op, const Exprs& inputs) {
  const std::size_t carried = op.carried;
  if (inputs.size() != op.body->inputs.size() || inputs.size() < kLoopControls + carried) {
    invalid("its body takes {} values, but gets {}", op.body->inputs.size(), inputs.size());
  }
  if (op.body->outputs.size() < 1 + carried) {
    invalid("its body gives {} values, but needs a condition and {} carried ones",
            op.body->outputs.size(), carried);
  }
  const Exprs operands = rest(inputs, kLoopControls);
  LoopParts loop{builder, op, part(operands, 0, carried), rest(operands, carried)};
  loop.count = control_scalar(inputs[0], DType::int64, "the trip count");
  loop.condition = control_scalar(inputs[1], DType::boolean, "the condition");
  // A body may end a loop that has no condition to start with, as a `break` does.
  const bool may_break = !is_specialized(*op.body) && op.body->outputs[0] != op.body->inputs[1];
  if (!loop.condition && (may_break || !loop.count)) {
    loop.condition = builder.scalar(DType::boolean, 1);
  }

  auto kept = keep_loop(loop);
  const bool can_decide_count = builder.has_samples() && loop.count && !loop.count.constant();
  if (can_decide_count && !std::holds_alternative<Exprs>(kept)) {
    // Unrolling would decide the count, and that alone may settle the sizes.
    loop.count = builder.constant(builder.decide(loop.count));
    kept = keep_loop(loop);
  }
  if (const Exprs* results = std::get_if<Exprs>(&kept)) return *results;
  try {
    return unroll(loop);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::undecided && error.kind() != Error::Kind::limit) throw;
    throw Error(error.kind(), fmt::format("{}; it must be unrolled, since {}", error.what(),
                                          std::get<std::string>(kept)));
  }
}

Exprs counted_loop(Builder& builder, const Dim& trips, const Exprs& carried, const Exprs& captures,
                   const CountedBody& body) {
  const Captures outer(captures);
  const auto build = [&](Builder& inner, const Exprs& in) {
    return Exprs{in[1]} + body(measure_iteration(in[0], trips.range().max),
                               part(in, kLoopControls, carried.size()),
                               outer.inside(inner, rest(in, kLoopControls + carried.size())));
  };
  const Loop loop{builder.subgraph(body_inputs(carried + outer.inputs()), build),
                  static_cast<int>(carried.size())};
  return builder.emit_all(loop, Exprs{builder.dim_scalar(trips), {}} + carried + outer.inputs());
}

}  // namespace nnc
