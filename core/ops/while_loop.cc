#include "core/ops/while_loop.h"

#include <algorithm>

#include "core/builder/match.h"

namespace nnc::ops {
namespace {

// Stands for the iteration while a loop is studied. No node that uses it is kept.
Dim trial_iteration() { return Dim(Symbol{"#iteration", {0, INT32_MAX}}); }

Expr counter_at(const Expr& like, const Dim& value) {
  return like.builder().emit(DimValues{like.dtype(), to_extents(like.shape()), {value}}, {});
}

std::optional<Dim> known_counter(const Expr& x) {
  if (!x || (x.dtype() != DType::int32 && x.dtype() != DType::int64) || x.size() != 1) return {};
  const std::optional<Shape> known = x.builder().known_dims(x);
  return known ? std::optional(known->at(0)) : std::nullopt;
}

// A value of an imported graph, if a few nodes compute it from the inputs that are given.
Expr trial_value(Builder& builder, const Graph& graph, const Value* value, const Exprs& inputs,
                 int depth = 0) {
  constexpr int kDeepest = 3;
  if (!value) return {};
  if (value->constant) return builder.constant(*value->constant);
  const Node* node = value->producer;
  if (!node) return inputs.at(std::ranges::find(graph.inputs, value) - graph.inputs.begin());
  if (depth == kDeepest || node->outputs.size() != 1 || node->inputs.size() > 2) return {};
  Exprs operands;
  for (const Value* input : node->inputs) {
    operands.push_back(trial_value(builder, graph, input, inputs, depth + 1));
    if (!operands.back() || operands.back().size() != 1) return {};
  }
  return builder.emit(node->op, operands);
}

// How often `condition`, of the trial iteration, holds from iteration 0 on.
std::optional<Dim> trips_while(const Expr& condition) {
  if (const auto [first, second] = arguments_of(Fn::Min, condition); first) {
    const std::optional<Dim> a = trips_while(first), b = trips_while(second);
    return a && b ? std::optional(min(*a, *b)) : std::nullopt;
  }
  const auto [counter, limit] = arguments_of(Fn::Less, condition);
  const std::optional<Dim> from = known_counter(counter), to = known_counter(limit);
  if (!from || !to) return std::nullopt;
  const Dim trips = *to - *from + trial_iteration();
  const auto is_trial = [](const Symbol& symbol) { return Dim(symbol) == trial_iteration(); };
  if (std::ranges::any_of(trips.symbols(), is_trial)) return std::nullopt;
  return max(trips, 0);
}

// A Loop's body that is one Composite, so that it is typed anew for each use.
Subgraph body_of(std::size_t inputs, std::size_t outputs, Composite::Expansion expansion) {
  auto graph = std::make_shared<Graph>();
  while (graph->inputs.size() < inputs) graph->inputs.push_back(graph->add_value());
  const Composite all{
      "body", {}, std::make_shared<const Composite::Expansion>(std::move(expansion))};
  graph->outputs = graph->add_node(all, graph->inputs, outputs, {})->outputs;
  return graph;
}

// The values by what the body does with them.
struct LoopValues {
  std::vector<std::size_t> carried, invariant;
  std::map<std::size_t, Dim> counters;  // with where each starts
};

}  // namespace

Exprs while_loop(const Subgraph& condition, const Subgraph& body, const Exprs& values) {
  if (values.empty() || condition->outputs.empty()) invalid("a loop needs values and a condition");
  Builder& builder = values[0].builder();
  expect_count(condition->inputs.size(), values.size(), "the condition's inputs");
  const std::vector<Value*>&given = condition->outputs, &taken = condition->inputs;
  if (given.size() > taken.size() + 1 ||
      !std::equal(given.rbegin(), given.rend() - 1, taken.rbegin())) {
    unsupported("a loop's condition cannot change its values");
  }
  expect_count(body->inputs.size(), values.size(), "the body's inputs");
  expect_count(body->outputs.size(), values.size(), "the body's outputs");

  LoopValues kinds;
  Exprs trial(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_invariant = body->outputs[i] == body->inputs[i];
    (is_invariant ? kinds.invariant : kinds.carried).push_back(i);
    if (is_invariant) trial[i] = values[i];
    const std::optional<Dim> start = known_counter(values[i]);
    if (is_invariant || !start || !start->is_constant()) continue;
    trial[i] = counter_at(values[i], *start + trial_iteration());
    const std::optional<Dim> next =
        known_counter(trial_value(builder, *body, body->outputs[i], trial));
    if (next == *start + trial_iteration() + 1) {
      kinds.counters.emplace(i, *start);
    } else {
      trial[i] = {};
    }
  }
  const std::optional<Dim> trips =
      trips_while(trial_value(builder, *condition, condition->outputs[0], trial));
  if (!trips) kinds.counters.clear();
  std::erase_if(kinds.carried, [&](std::size_t i) { return kinds.counters.contains(i); });

  std::vector<std::size_t> order = kinds.carried;
  order.insert(order.end(), kinds.invariant.begin(), kinds.invariant.end());
  const auto step = [&](Builder& inner, const Exprs& in) {
    Exprs now(values.size());
    for (std::size_t i = 0; i < order.size(); ++i) now[order[i]] = in[2 + i];
    for (const auto& [i, start] : kinds.counters) {
      now[i] = reshape(cast(in[0] + inner.dim_scalar(start), values[i].dtype()), values[i].shape());
    }
    const Exprs next = inner.inline_graph(*body, now);
    Exprs out{trips ? in[1] : inner.inline_graph(*condition, next)[0]};
    for (const std::size_t i : kinds.carried) out.push_back(next[i]);
    return out;
  };
  Exprs inputs = trips ? Exprs{builder.dim_scalar(*trips), {}}
                       : Exprs{{}, builder.inline_graph(*condition, values)[0]};
  for (const std::size_t i : order) inputs.push_back(values[i]);
  const int carried = static_cast<int>(kinds.carried.size());
  const Exprs last =
      builder.emit_all(Loop{body_of(inputs.size(), 1 + carried, step), carried}, inputs);

  Exprs results = values;
  for (int i = 0; i < carried; ++i) results[kinds.carried[i]] = last[i];
  for (const auto& [i, start] : kinds.counters) results[i] = counter_at(values[i], start + *trips);
  return results;
}

}  // namespace nnc::ops
