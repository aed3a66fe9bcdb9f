// Gradients of If and Loop. Each runs its subgraph again on the way back, so all that the forward
// pass keeps is what a loop carries into each iteration.
#include <algorithm>

#include "core/builder/loop_parts.h"
#include "core/ir/traits.h"
#include "core/ops/basics.h"
#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

// The most history that is reserved for iterations that may never run, if samples can tell.
constexpr double kMaxSpeculativeBytes = 64 << 20;

std::vector<Type> types_of(const Exprs& values) {
  std::vector<Type> types;
  for (const Expr& value : values) types.push_back(value.type());
  return types;
}

Exprs without_omitted(Exprs values) {
  std::erase_if(values, [](const Expr& value) { return !value; });
  return values;
}

// Undoes that: `values` go where `pattern` has one.
Exprs with_gaps_of(const Exprs& pattern, const Exprs& values) {
  Exprs spread;
  auto next = values.begin();
  for (const Expr& present : pattern) spread.push_back(present ? *next++ : Expr());
  return spread;
}

// The loop's count of trips, and then its results. With `saves`, its history follows.
Exprs emit_counting(Builder& builder, const Loop& op, const Exprs& inputs, bool saves) {
  const Exprs operands = Exprs{builder.scalar(DType::int64, 0)} + rest(inputs, kLoopControls);
  const auto build = [&](Builder& inner, const Exprs& in) {
    const Exprs own = rest(in, kLoopControls + 1);
    Exprs out = inner.inline_graph(*op.body, part(in, 0, kLoopControls) + own);
    out.insert(out.begin() + 1, in[kLoopControls] + 1);
    return saves ? out + Exprs{in[0]} + part(own, 0, op.carried) : out;
  };
  const Loop counting{builder.subgraph(body_inputs(operands), build), op.carried + 1, op.trips};
  return builder.emit_all(counting, part(inputs, 0, kLoopControls) + operands);
}

// Which inputs of a body have a gradient, and which of its outputs get one. What is carried links
// the two, so both sets grow until they are steady.
struct Flow {
  std::vector<std::size_t> carried{};   // positions among the body's inputs
  std::vector<std::size_t> captures{};  // likewise
};

Flow find_flow(const Loop& op, const std::vector<Adjoint*>& leaving, const Exprs& arriving) {
  const Graph& body = *op.body;
  std::vector<Value*> sources, sinks;
  for (std::size_t i = kLoopControls; i < leaving.size(); ++i) {
    if (leaving[i]) sources.push_back(body.inputs[i]);
  }
  for (std::size_t i = 0; i < arriving.size(); ++i) {
    if (arriving[i]) sinks.push_back(body.outputs[1 + i]);
  }
  for (;;) {
    const Paths paths(body, sources, sinks);
    const std::size_t known = sources.size() + sinks.size();
    Flow flow;
    for (int i = 0; i < op.carried; ++i) {
      Value* before = body.inputs[kLoopControls + i];
      Value* after = body.outputs[1 + i];
      if (paths.follows_source(after) && !paths.follows_source(before)) sources.push_back(before);
      if (paths.reaches_sink(before) && !paths.reaches_sink(after)) sinks.push_back(after);
      const bool is_read = arriving[i] || paths.reaches_sink(before);
      if (is_read && paths.follows_source(before)) flow.carried.push_back(kLoopControls + i);
    }
    for (std::size_t i = kLoopControls + op.carried; i < body.inputs.size(); ++i) {
      if (paths.holds(body.inputs[i])) flow.captures.push_back(i);
    }
    if (sources.size() + sinks.size() == known) return flow;
  }
}

// One iteration, backward. It takes the body's inputs and the seeds that are not omitted. It gives
// the gradients of what is carried, then those of the `summed` captures, and then two tensors for
// each of the `stacked` summands.
struct BackwardStep {
  Subgraph graph{};
  std::vector<std::size_t> summed{};
  std::vector<std::pair<std::size_t, std::optional<int>>> stacked{};  // a capture, and an axis
};

BackwardStep backward_step(Builder& builder, const Graph& body, const Flow& flow,
                           const Exprs& seeded) {
  std::vector<Type> types;
  for (const Value* input : body.inputs) types.push_back(input->type);
  for (std::size_t i = 0; i < seeded.size(); ++i) {
    const Type& type = body.outputs[i]->type;
    if (seeded[i]) types.push_back({gradient_dtype(type.dtype), type.shape});
  }
  std::vector<std::size_t> wanted = flow.carried;
  wanted.insert(wanted.end(), flow.captures.begin(), flow.captures.end());

  BackwardStep step;
  step.graph = builder.subgraph(types, [&](Builder& inner, const Exprs& in) {
    const Exprs seeds = with_gaps_of(seeded, rest(in, body.inputs.size()));
    std::vector<Adjoint> adjoints =
        inline_backward(inner, body, part(in, 0, body.inputs.size()), wanted, seeds);
    const std::set<std::string> locals = local_symbols(body);
    Exprs sums, stacks;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (i >= flow.carried.size()) {
        for (const auto& [axis, first, second] : adjoints[i].take_summands(locals)) {
          step.stacked.emplace_back(wanted[i], axis);
          stacks.insert(stacks.end(), {first, second});
        }
        if (adjoints[i].is_zero()) continue;
        step.summed.push_back(wanted[i]);
      }
      sums.push_back(adjoints[i].total());
    }
    return sums + stacks;
  });
  return step;
}

// [trips, n, ...] as [trips * n, ...]
Expr unstacked(const Expr& x) {
  return reshape(x, ops::joined({x.dim(0) * x.dim(1)}, ops::subshape(x.shape(), 2, x.rank())));
}

}  // namespace

Exprs emit_and_save(const Site& site) {
  const auto* loop = site.node.op.as<Loop>();
  return loop ? emit_with_history(site.builder, *loop, site.inputs)
              : site.builder.emit_all(site.node.op, site.inputs);
}

Exprs emit_with_history(Builder& builder, const Loop& op, const Exprs& inputs) {
  const std::int64_t most = op.trips.range().max;
  double bytes = 0;
  for (const Expr& carried : part(inputs, kLoopControls, op.carried)) {
    bytes += static_cast<double>(carried.size().range().max) * element_size(carried.dtype());
  }
  // Where the loop scans, room for its trips has been settled, and shapes refer to their number.
  const bool is_open = op.trips.symbol() && std::ssize(op.body->outputs) == 1 + op.carried;
  const bool is_unbounded = is_open && most == builder.options().limits.max_iterations;
  const bool is_costly = is_open && bytes * static_cast<double>(most) > kMaxSpeculativeBytes;
  if (builder.has_samples() && (is_unbounded || is_costly)) {
    const Expr count = inputs[1] ? emit_counting(builder, op, inputs, false)[0] : inputs[0];
    const Dim trips = builder.decide_integers(count).at(0);
    const Exprs controls{builder.dim_scalar(trips), {}};
    return emit_with_history(builder, {op.body, op.carried, trips},
                             controls + rest(inputs, kLoopControls));
  }
  if (is_unbounded) {
    undecided("its gradient needs a bound on its trips: add --dim {}=0..N", op.trips);
  }
  const Exprs results = emit_counting(builder, op, inputs, true);
  if (inputs[1]) builder.emit_all(Measure{*op.trips.symbol()}, {results[0]});
  return rest(results, 1);
}

void Rules::visit(const Loop& op) {
  const Graph& body = *op.body;
  if (body.any_node([](const Node& node) { return traits_of(node.op).conduct.varies; })) {
    unsupported("its body draws random numbers, which the way back could not draw again");
  }
  const Exprs history = rest(step_.outputs, arriving_.size());
  const Exprs captures = rest(step_.inputs, kLoopControls + op.carried);
  const Exprs scan_seeds = rest(arriving_, op.carried);
  const Dim trips = history[0].dim(0);
  const Flow flow = find_flow(op, leaving_, arriving_);

  Exprs seeded = Exprs(1 + op.carried) + scan_seeds;
  Exprs sums;
  for (const std::size_t input : flow.carried) {
    const Expr& last = arriving(input - kLoopControls);
    sums.push_back(last ? last : zero_gradient(builder(), in(input).type()));
    seeded[input - 1] = sums.back();
  }
  const BackwardStep step = backward_step(builder(), body, flow, seeded);
  for (const std::size_t input : step.summed) {
    sums.push_back(zero_gradient(builder(), in(input).type()));
  }
  if (step.graph->outputs.empty()) return;

  const Exprs by_step = history + without_omitted(scan_seeds);
  const auto one_step = [&](const Dim& done, const Exprs& carried, const Exprs& outer) {
    Builder& inner = outer[0].builder();
    const Dim iteration = trips - 1 - done;
    Exprs now;
    for (const Expr& all : part(outer, 0, by_step.size()))
      now.push_back(element(all, 0, iteration));
    const Exprs controls{inner.dim_scalar(iteration), inner.scalar(DType::boolean, 1)};
    Exprs out = inner.inline_graph(
        *step.graph, controls + part(now, 1, op.carried) + rest(outer, by_step.size()) +
                         part(carried, 0, flow.carried.size()) + rest(now, history.size()));
    for (std::size_t i = flow.carried.size(); i < carried.size(); ++i) out[i] = out[i] + carried[i];
    return out;
  };
  if (trips != 0) sums = counted_loop(builder(), trips, sums, by_step + captures, one_step);

  auto result = sums.begin();
  for (const std::size_t input : flow.carried) give(input, *result++);
  for (const std::size_t input : step.summed) give(input, *result++);
  for (auto summands = step.stacked.begin(); result != sums.end(); ++summands, result += 2) {
    adjoint(summands->first).add({summands->second, unstacked(result[0]), unstacked(result[1])});
  }
}

void Rules::visit(const If& op) {
  const Exprs captures = rest(step_.inputs, 1);
  const Exprs operands = captures + without_omitted(arriving_);
  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; i < captures.size(); ++i) {
    if (wants(1 + i)) wanted.push_back(i);
  }
  if (wanted.empty()) return;
  const auto backward = [&](const Graph& branch) {
    return builder().subgraph(types_of(operands), [&](Builder& inner, const Exprs& in) {
      const Exprs seeds = with_gaps_of(arriving_, rest(in, captures.size()));
      Exprs totals;
      for (const Adjoint& adjoint :
           inline_backward(inner, branch, part(in, 0, captures.size()), wanted, seeds)) {
        totals.push_back(adjoint.total());
      }
      return totals;
    });
  };
  const If back{backward(*op.then_branch), backward(*op.else_branch)};
  const Exprs totals = builder().emit_all(back, Exprs{in(0)} + operands);
  for (std::size_t i = 0; i < wanted.size(); ++i) give(1 + wanted[i], totals[i]);
}

}  // namespace nnc::gradients
