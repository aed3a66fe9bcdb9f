// Specializes an If: inlines the branch that is known to run, or types both.
#include <algorithm>
#include <variant>

#include "core/builder/control_flow.h"

namespace nnc {
namespace {

constexpr char kPinTheCondition[] =
    ", so the condition must be known; pin the inputs with --shape, --dim or --freeze";

// Exporters guard a branch with a test of the very shapes that it would not fit. So an ill-typed
// branch is an error only when it is taken: it gets a graph that fails.
TypedSubgraph type_branch(Builder& builder, const Graph& branch, const Captures& captures) {
  const auto body = [&](Builder& inner, const Exprs& parameters) {
    Exprs outputs = inner.inline_graph(branch, captures.inside(inner, parameters));
    for (const Expr& output : outputs) {
      if (output.structure() == Structure::tensor) continue;
      undecided("a branch gives a sequence or an optional, so its condition must be known");
    }
    return outputs;
  };
  TypedSubgraph typed = try_subgraph(builder, captures.input_types(), body);
  if (!typed.misfit || typed.misfit->kind() != Error::Kind::invalid) return typed;
  typed.graph = builder.subgraph(captures.input_types(), [&](Builder& inner, const Exprs&) {
    return inner.append(Assert{-1, Fault::bad_branch, typed.misfit->what()}, {});
  });
  return typed;
}

// A size in which the branches differ is a new symbol.
Type merge_types(Builder& builder, const Value& a, const Value& b) {
  Type merged = a.type;
  for (std::size_t axis = 0; axis < merged.shape.size(); ++axis) {
    if (a.type.shape[axis] == b.type.shape[axis]) continue;
    const Range first = a.type.shape[axis].range();
    const Range second = b.type.shape[axis].range();
    const Range both{std::max<std::int64_t>(std::min(first.min, second.min), 0),
                     std::max(first.max, second.max)};
    merged.shape[axis] =
        Dim(builder.context().new_symbol(fmt::format("{}_dim{}", a.name, axis), both));
  }
  return merged;
}

// The results of an If with both its branches, or why its condition must be known.
std::variant<Exprs, Error> keep_branches(Builder& builder, const If& op, const Expr& condition,
                                         const Exprs& outer) {
  const bool is_typed = !op.results.empty();  // then other nodes refer to its symbols
  const Captures captures(is_typed ? used(outer, {&*op.then_branch, &*op.else_branch}) : outer);
  const TypedSubgraph first = type_branch(builder, *op.then_branch, captures);
  if (!first.graph) return *first.misfit;
  const TypedSubgraph second = type_branch(builder, *op.else_branch, captures);
  if (!second.graph) return *second.misfit;
  if (first.misfit && second.misfit) return *first.misfit;
  forget_failure(builder);

  const auto& a = (first.graph->outputs.empty() ? second : first).graph->outputs;
  const auto& b = (second.graph->outputs.empty() ? first : second).graph->outputs;
  if (a.size() != b.size()) invalid("the branches give {} and {} outputs", a.size(), b.size());
  If typed{first.graph, second.graph, op.results};
  for (std::size_t i = 0; i < a.size() && !is_typed; ++i) {
    const Type& one = a[i]->type;
    const Type& other = b[i]->type;
    const std::string both = fmt::format("the branches give {} and {}", one, other);
    if (one.dtype != other.dtype) return Error(Error::Kind::invalid, both);
    // With samples, deciding the condition keeps every shape concrete.
    if (one.shape.size() != other.shape.size() || (one != other && builder.context().samples)) {
      return Error(Error::Kind::undecided, both + kPinTheCondition);
    }
    typed.results.push_back(merge_types(builder, *a[i], *b[i]));
  }
  return builder.append(typed, Exprs{condition} + captures.inputs());
}

}  // namespace

Exprs emit_if(Builder& builder, const If& op, const Exprs& inputs) {
  const Expr condition = control_scalar(inputs.at(0), DType::boolean, "the condition");
  const bool defines_symbols =
      !std::ranges::all_of(op.results, [](const Type& type) { return is_constant(type.shape); });
  // Trying again what failed inside an outer If would type a nest once for each of its levels.
  std::set<Subgraph>& unkept = builder.context().unkept_ifs;
  const bool has_failed = builder.has_samples() && unkept.contains(op.then_branch);
  if ((!condition.constant() || defines_symbols) && !has_failed) {
    const auto kept = keep_branches(builder, op, condition, rest(inputs, 1));
    if (const Exprs* results = std::get_if<Exprs>(&kept)) return *results;
    unkept.insert(op.then_branch);
    // With samples, even two ill-typed branches are better reported for the one that is taken.
    if (!builder.has_samples()) throw Error(std::get<Error>(kept));
    forget_failure(builder);
  }
  const bool is_true = builder.decide_integers(condition)[0] != 0;
  return builder.inline_graph(is_true ? *op.then_branch : *op.else_branch, rest(inputs, 1));
}

}  // namespace nnc
