#include "core/builder/branch.h"

#include <algorithm>

#include "core/builder/captures.h"

namespace nnc {
namespace {

struct TypedBranch {
  Subgraph graph;
  std::optional<Error> error{};  // why it does not fit these shapes; then it only fails
};

Exprs captured_values(const If& op, const Exprs& inputs) {
  Exprs values(inputs.begin() + 1, inputs.end());
  const bool uses_are_counted = !op.results.empty();
  for (std::size_t i = 0; i < values.size() && uses_are_counted; ++i) {
    if (op.then_branch->inputs[i]->uses + op.else_branch->inputs[i]->uses == 0) values[i] = {};
  }
  return values;
}

// Exporters guard a branch with a test of the very shapes that it would not fit. So an ill-typed
// branch is an error only when it is taken.
TypedBranch type_branch(Builder& builder, const Graph& branch, const Captures& captures) {
  const auto body = [&](Builder& inner, const Exprs& parameters) {
    Exprs outputs = inner.inline_graph(branch, captures.inside(inner, parameters));
    for (const Expr& output : outputs) {
      if (output.structure() != Structure::tensor) {
        undecided("a branch gives a sequence or an optional, so its condition must be known");
      }
    }
    return outputs;
  };
  try {
    return {builder.subgraph(captures.input_types(), body)};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::invalid) throw;
    const auto fail = [&](Builder& inner, const Exprs&) {
      return inner.append(Assert{-1, Fault::bad_branch, error.what()}, {});
    };
    return {builder.subgraph(captures.input_types(), fail), error};
  }
}

Type merge_types(Builder& builder, const Value& a, const Value& b, const Type* earlier) {
  if (a.type.dtype != b.type.dtype) invalid("the branches give {} and {}", a.type, b.type);
  if (earlier) return *earlier;  // other nodes refer to its symbols
  if (a.type == b.type) return a.type;
  // With samples, deciding the condition keeps every shape concrete.
  if (a.type.shape.size() != b.type.shape.size() || builder.context().sampled) {
    undecided(
        "the branches give {} and {}, so the condition must be known; pin the inputs with "
        "--shape, --dim or --freeze",
        a.type, b.type);
  }
  Type merged = a.type;
  for (std::size_t axis = 0; axis < merged.shape.size(); ++axis) {
    if (a.type.shape[axis] == b.type.shape[axis]) continue;
    const Range first = a.type.shape[axis].range();
    const Range second = b.type.shape[axis].range();
    const Range both{std::max<std::int64_t>(std::min(first.min, second.min), 0),
                     std::max(first.max, second.max)};
    merged.shape[axis] = Dim(builder.new_symbol(fmt::format("{}_dim{}", a.name, axis), both));
  }
  return merged;
}

Exprs emit_undecided(Builder& builder, const If& op, const Exprs& inputs) {
  const Captures captures(captured_values(op, inputs));
  const TypedBranch first = type_branch(builder, *op.then_branch, captures);
  const TypedBranch second = type_branch(builder, *op.else_branch, captures);
  if (first.error && second.error) throw Error(*first.error);
  if (Trace* trace = builder.context().trace) trace->failed_node = nullptr;

  const auto& a = (first.graph->outputs.empty() ? second : first).graph->outputs;
  const auto& b = (second.graph->outputs.empty() ? first : second).graph->outputs;
  if (a.size() != b.size()) invalid("the branches give {} and {} outputs", a.size(), b.size());
  If typed{first.graph, second.graph};
  for (std::size_t i = 0; i < a.size(); ++i) {
    typed.results.push_back(
        merge_types(builder, *a[i], *b[i], op.results.empty() ? nullptr : &op.results[i]));
  }
  Exprs operands = captures.inputs();
  operands.insert(operands.begin(), inputs[0]);
  return builder.append(typed, operands);
}

}  // namespace

Exprs emit_if(Builder& builder, const If& op, const Exprs& inputs) {
  const Expr& condition = inputs.at(0);
  if (condition.type().dtype != DType::boolean || condition.size() != 1) {
    invalid("the condition is {}, but must be one boolean", condition.type());
  }
  const bool defines_symbols =
      !std::ranges::all_of(op.results, [](const Type& type) { return is_constant(type.shape); });
  if (!condition.constant() || defines_symbols) {
    try {
      return emit_undecided(builder, op, inputs);
    } catch (const Error& error) {
      // With samples, even two ill-typed branches are better reported for the one that is taken.
      const bool may_decide =
          error.kind() == Error::Kind::undecided || error.kind() == Error::Kind::invalid;
      if (!may_decide || !builder.has_samples()) throw;
      if (Trace* trace = builder.context().trace) trace->failed_node = nullptr;
    }
  }
  const bool is_true = builder.decide_integers(condition)[0] != 0;
  return builder.inline_graph(is_true ? *op.then_branch : *op.else_branch,
                              {inputs.begin() + 1, inputs.end()});
}

}  // namespace nnc
