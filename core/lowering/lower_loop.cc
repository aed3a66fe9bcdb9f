// Lowers Loop. Carried values live in buffers that each iteration ends by overwriting.
#include <algorithm>

#include "core/lowering/arithmetic.h"
#include "core/lowering/lowering.h"

namespace nnc {
namespace {

bool shares_buffer(const View& a, const View& b) {
  return a.address.space == b.address.space && a.address.index == b.address.index;
}

bool is_same(const View& a, const View& b) {
  return shares_buffer(a, b) && a.address.offset == b.address.offset && a.strides == b.strides;
}

View copy_of(Emitter& emit, const View& view) {
  View copy = emit.allocate(view.dtype, view.shape);
  emit.copy(view, copy);
  return copy;
}

// Assigns all variables at once. A value that is a view of one, as in a swap, is saved first.
void assign_together(Emitter& emit, const std::vector<View>& variables, std::vector<View> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto holds_it = [&](const View& variable) { return shares_buffer(variable, values[i]); };
    if (!is_same(variables[i], values[i]) && std::ranges::any_of(variables, holds_it)) {
      values[i] = copy_of(emit, values[i]);
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_same(variables[i], values[i])) emit.copy(values[i], variables[i]);
  }
}

// The trip count, clamped to [0, most]. Without one, `most`.
Dim clamped_count(Emitter& emit, const std::optional<View>& count, std::int64_t most) {
  if (!count) return most;
  const View clamped = emit.allocate(DType::int64, {});
  emit_binary(emit, Fn::Max, *count, emit.scalar(DType::int64, 0), clamped);
  emit_binary(emit, Fn::Min, clamped, emit.scalar(DType::int64, most), clamped);
  const Symbol symbol = emit.new_symbol("count", {0, most});
  emit.assign(symbol, clamped);
  return Dim(symbol);
}

}  // namespace

void Lowering::visit(const Loop& op) {
  const Graph& body = *op.body;
  const Limits& limits = emit_.options().limits;
  const bool is_conditional = optional_input(1).has_value();

  // The variables are the condition, if there is one, and the carried values.
  std::vector<View> variables;
  std::vector<View> arguments = inputs_from(2);
  if (is_conditional) variables.push_back(copy_of(emit_, input(1)));
  for (int i = 0; i < op.carried; ++i) {
    arguments[i] = copy_of(emit_, arguments[i]);
    variables.push_back(arguments[i]);
    result(arguments[i]);
  }
  const View counter = emit_.allocate(DType::int64, {});
  const bool counts = body.inputs[0]->uses > 0;
  if (counts) emit_.fill(counter, 0);
  arguments.insert(arguments.begin(), {counter, emit_.scalar(DType::boolean, 1)});

  std::vector<std::pair<std::size_t, View>> scans;  // with the body's output that each stacks
  for (std::size_t i = op.carried; i < node_.outputs.size(); ++i) {
    result(is_used(i) ? allocate_result(i) : View{});
    if (is_used(i)) scans.emplace_back(1 + i, results_.back());
  }

  // A conditional loop may start one iteration more than it is allowed, which then fails.
  const std::int64_t most = std::min(op.trips.range().max, limits.max_iterations);
  const std::string too_many = fmt::format(
      "it runs more than {} iterations (see {})", most,
      most == limits.max_iterations ? "--max-iterations" : "--dim " + to_string(op.trips));
  if (!is_conditional) emit_.check(most - op.trips, too_many, Fault::loop_limit);
  const Dim count = is_conditional ? clamped_count(emit_, optional_input(0), most + 1) : op.trips;
  const auto condition = is_conditional ? std::optional(variables[0]) : std::nullopt;

  emit_.repeat(count, condition, [&](const Dim& iteration) {
    if (is_conditional) emit_.check(most - 1 - iteration, too_many, Fault::loop_limit);
    const std::vector<View> out = lower_subgraph(body, arguments);
    for (const auto& [output, stacked] : scans) emit_.copy(out[output], stacked.at(0, iteration));
    assign_together(emit_, variables,
                    {out.begin() + (is_conditional ? 0 : 1), out.begin() + 1 + op.carried});
    // The counter moves last, since a carried or scanned value may be a view of it.
    if (counts) emit_binary(emit_, Fn::Sum, counter, emit_.scalar(DType::int64, 1), counter);
  });
}

}  // namespace nnc
