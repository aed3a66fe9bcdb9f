// Specializes a Loop. It stays a loop if its body has one type for all iterations, and is unrolled
// if not: where carried shapes vary, sequences are carried, or the iteration decides a shape.
#include <algorithm>
#include <variant>

#include "core/builder/loop_parts.h"

namespace nnc {
namespace {

// A size that varies inside a body reserves its bound, unless that is as large as this.
constexpr std::int64_t kLargestLocalExtent = std::int64_t{1} << 20;
const Type kIterationType{DType::int64, {}};

// Why a body has no one type, if it has none.
using Variation = std::optional<std::string>;

Expr single(const Expr& x, DType dtype, std::string_view what) {
  if (!x) return x;
  if (x.dtype() == dtype && x.size() == 1) return reshape(x, {});
  invalid("{} must be one {}, but is {}", what, dtype, x.type());
}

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
  return input.builder().dim_scalar(measure_iteration(input, most_trips(loop)));
}

Variation carried_variation(const Exprs& before, const Exprs& after) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (after[i].structure() != Structure::tensor) return "it carries a sequence";
    const Type& from = before[i].type();
    const Type& to = after[i].type();
    if (from != to) return fmt::format("carried value {} changes from {} to {}", i, from, to);
  }
  return std::nullopt;
}

// Scanned values must have one size, and every buffer a bound.
Variation size_variation(const Graph& body) {
  const std::set<std::string> locals = local_symbols(body);
  const auto is_local = [&](const Symbol& symbol) { return locals.contains(symbol.name); };
  std::vector<Value*> values = body.outputs;
  for (const auto& node : body.nodes()) std::ranges::copy(node->outputs, back_inserter(values));
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (const Dim& dim : values[i]->type.shape) {
      const bool may_vary = i >= body.outputs.size() && dim.range().max < kLargestLocalExtent;
      if (may_vary || std::ranges::none_of(dim.symbols(), is_local)) continue;
      return fmt::format("the size of {} varies from one iteration to the next", values[i]->type);
    }
  }
  return std::nullopt;
}

// The results of the loop, or why it cannot stay one.
std::variant<Exprs, std::string> keep_loop(const LoopParts& loop) {
  if (const Variation why = carried_variation(loop.carried, loop.carried)) return *why;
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
    why = carried_variation(loop.carried, rest(out, 1));
    return why ? Exprs() : out;
  };
  // What is wrong for an iteration in general may be right for those that run.
  const TypedSubgraph body = try_subgraph(loop.builder, body_inputs(operands), build);
  forget_failure(loop.builder);
  if (!why) why = body.misfit ? body.misfit->what() : size_variation(*body.graph);
  if (why) return *why;
  return append_loop(loop, body.graph, operands);
}

}  // namespace

Expr body_condition(const Expr& x) { return single(x, DType::boolean, "the body's condition"); }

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
  loop.count = single(inputs[0], DType::int64, "the trip count");
  loop.condition = single(inputs[1], DType::boolean, "the condition");
  if (!inputs[0] && !inputs[1]) invalid("it has neither a trip count nor a condition to end it");

  const auto kept = keep_loop(loop);
  if (const Exprs* results = std::get_if<Exprs>(&kept)) return *results;
  try {
    return unroll(loop);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::undecided && error.kind() != Error::Kind::limit) throw;
    throw error.within("it must be unrolled, since " + std::get<std::string>(kept));
  }
}

std::set<std::string> local_symbols(const Graph& body) {
  std::set<std::string> names;
  for (const auto& node : body.nodes()) {
    if (const auto* measure = node->op.as<Measure>()) names.insert(measure->symbol.name);
    const auto* branch = node->op.as<If>();
    if (!branch) continue;
    for (const Subgraph& side : {branch->then_branch, branch->else_branch}) {
      names.merge(local_symbols(*side));
      for (std::size_t i = 0; i < side->outputs.size(); ++i) {
        const Shape& own = side->outputs[i]->type.shape;
        const Shape& merged = node->outputs[i]->type.shape;
        for (std::size_t axis = 0; axis < std::min(own.size(), merged.size()); ++axis) {
          const Symbol* symbol = merged[axis].symbol();
          if (symbol && merged[axis] != own[axis]) names.insert(symbol->name);
        }
      }
    }
  }
  return names;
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
