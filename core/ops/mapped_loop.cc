#include "core/ops/mapped_loop.h"

#include <algorithm>

#include "core/ops/loops.h"
#include "core/ops/movement.h"

namespace nnc::ops {

namespace {

// A negative count sets no bound, but the slices do.
Expr bounded_trips(const Expr& given, const std::optional<Dim>& steps) {
  expect_integer(given, "the trip count");
  const Expr count = cast(as_scalar(given, "the trip count"), DType::int64);
  if (!steps && count.constant() && count.constant()->to_integers()[0] < 0) return {};
  const Expr most = given.builder().dim_scalar(steps.value_or(Range::kUnbounded));
  return select(count < 0.0, most, steps ? binary(Fn::Min, count, most) : count);
}

}  // namespace

Expr AxisParts::cut(const Expr& x) const {
  const Dim& length = x.dim(axis);
  const std::int64_t first = stride > 0 ? start : end, last = stride > 0 ? end : start;
  if (first != 0 || (last != -1 && length != last && length - 1 != last) ||
      (stride != size && stride != -size)) {
    unsupported("a sliced input must cover its whole axis, with a stride of its part_size");
  }
  Shape shape = x.shape();
  shape[x.axis(axis)] = size;
  shape.insert(shape.begin() + x.axis(axis), length / size);
  return oriented(move_axis(reshape(x, shape), x.axis(axis), 0));
}

Expr AxisParts::join(const Expr& stacked) const {
  const int along = Expr::normalize_axis(axis, stacked.rank() - 1);
  return merge_axes(move_axis(oriented(stacked), 0, along), along, along + 2);
}

MappedLoop::MappedLoop(Subgraph body, PortTies map, Places back_edges, Declaration counter)
    : body_(std::move(body)),
      map_(std::move(map)),
      back_edges_(std::move(back_edges)),
      counter_(std::move(counter)) {
  for (const auto& [to, from] : back_edges_) {
    carried_results_.emplace(from, parameters_.size());
    parameters_.push_back(to);
  }
  for (std::size_t i = 0; i < map_.inputs.size(); ++i) {
    if (!back_edges_.contains(i) && i != map_.iteration) parameters_.push_back(i);
  }
}

Exprs MappedLoop::build(Builder& builder, const Exprs& in, bool is_loop) const {
  Exprs operands;
  std::optional<Dim> steps;
  for (const std::size_t parameter : parameters_) {
    const auto [place, parts] = tie(parameter);
    operands.push_back(parts ? parts->cut(in[place]) : in[place]);
    if (!parts) continue;
    const Dim& count = operands.back().dim(0);
    if (steps && !is_loop) builder.require_equal(count, *steps, "the number of slices");
    steps = steps && is_loop ? min(*steps, count) : count;
  }
  if (!is_loop && !steps) unsupported("it has no sliced input to count its iterations by");

  const auto stacked = std::ranges::count_if(
      map_.outputs, [&](const PortTie& output) { return !is_carried(output); });
  const Exprs results = general_loop(
      builder, is_loop ? bounded_trips(in[0], steps) : builder.dim_scalar(steps.value_or(0)),
      is_loop ? in[1] : Expr(), operands, back_edges_.size(), back_edges_.size() + stacked,
      [&](const Expr& iteration, const Exprs& values) { return step(iteration, values); });

  Exprs outputs;
  for (std::size_t next = back_edges_.size(); const PortTie& output : map_.outputs) {
    if (is_carried(output)) {
      outputs.push_back(results[carried_results_.at(output.place)]);
    } else {
      const Expr& all = results[next++];
      outputs.push_back(output.parts ? output.parts->join(all) : element(all, 0, all.dim(0) - 1));
    }
  }
  return outputs;
}

Exprs MappedLoop::step(const Expr& iteration, const Exprs& values) const {
  Builder& builder = iteration.builder();
  Exprs arguments(map_.inputs.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    arguments[parameters_[i]] =
        tie(parameters_[i]).parts ? element_at(values[i], iteration) : values[i];
  }
  if (map_.iteration) {
    const Shape ones(counter_.shape.value_or(Shape()).size(), 1);
    arguments[*map_.iteration] =
        reshape(cast(iteration, counter_.dtype.value_or(DType::int64)), ones);
  }
  const Exprs results = builder.inline_graph(*body_, arguments);
  Exprs given{map_.condition ? results[*map_.condition] : builder.scalar(DType::boolean, 1)};
  for (const auto& [to, from] : back_edges_) given.push_back(results[from]);
  for (const PortTie& output : map_.outputs) {
    if (!is_carried(output)) given.push_back(results[output.place]);
  }
  return given;
}

}  // namespace nnc::ops
