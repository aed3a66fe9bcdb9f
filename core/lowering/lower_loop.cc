// Lowers Loop. Carried values live in buffers that an iteration updates, or ends by overwriting.
#include <algorithm>

#include "core/lowering/arithmetic.h"
#include "core/lowering/lowering.h"

namespace nnc {
namespace {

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
  std::vector<std::size_t> carried;  // among the body's inputs
  if (is_conditional) variables.push_back(emit_.copy_of(input(1)));
  for (int i = 0; i < op.carried; ++i) {
    carried.push_back(2 + i);
    result(variables.emplace_back(writable_input(2 + i)));
  }
  std::vector<View> arguments = inputs_from(2);
  std::ranges::copy(results_, arguments.begin());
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
    const std::vector<View> out = lower_subgraph(body, arguments, carried);
    for (const auto& [output, stacked] : scans) emit_.copy(out[output], stacked.at(0, iteration));
    emit_.copy_together({out.begin() + (is_conditional ? 0 : 1), out.begin() + 1 + op.carried},
                        variables);
    // The counter moves last, since a carried or scanned value may be a view of it.
    if (counts) emit_binary(emit_, Fn::Sum, counter, emit_.scalar(DType::int64, 1), counter);
  });
}

}  // namespace nnc
