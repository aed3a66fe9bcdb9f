// Streams stay together through a branch or a loop for as long as they go the same way.
#include "core/builder/control_flow.h"
#include "core/builder/loop_parts.h"
#include "core/transforms/stacking/stacking.h"

namespace nnc {
namespace {

using BranchBody = std::function<Exprs(Builder&, const Exprs& inputs)>;

// An If whose sides take `inputs`, and give the node's results for each stream.
Exprs branch_on(const StackedSite& site, const Expr& condition, const Exprs& inputs,
                const BranchBody& if_true, const BranchBody& if_false) {
  Builder& builder = condition.builder();
  const Captures captures(inputs);
  const auto side = [&](const BranchBody& body) {
    return builder.subgraph(captures.input_types(), [&](Builder& inner, const Exprs& parameters) {
      return body(inner, captures.inside(inner, parameters));
    });
  };
  If op{side(if_true), side(if_false)};
  for (const Value* result : site.node.outputs) {
    op.results.push_back({result->type.dtype, site.for_each_stream(result->type.shape)});
  }
  return builder.append(op, Exprs{reshape(condition, {})} + captures.inputs());
}

// A setting such as a sample rate is an input of each stream, and seldom differs between them.
Exprs stack_if(const StackedSite& site, const If& op) {
  const auto together = [&](const Subgraph& branch) -> BranchBody {
    return [&](Builder& inner, const Exprs& inputs) {
      return inline_stacked(inner, *branch, rest(inputs, 1), site.streams);
    };
  };
  if (!site.is_stacked(0)) {
    return branch_on(site, site.inputs[0], site.inputs, together(op.then_branch),
                     together(op.else_branch));
  }
  const auto over_streams = [&](Fn function, const Expr& conditions) {
    return reduce(function, reshape(conditions, {site.streams}), {0});
  };
  const BranchBody apart = [&](Builder& inner, const Exprs& inputs) {
    return loop_over_streams({{inner, site.node, inputs, {}}, site.streams});
  };
  const BranchBody not_all_true = [&](Builder&, const Exprs& inputs) {
    return branch_on(site, over_streams(Fn::Max, inputs[0]), inputs, apart,
                     together(op.else_branch));
  };
  return branch_on(site, over_streams(Fn::Min, site.inputs[0]), site.inputs,
                   together(op.then_branch), not_all_true);
}

// Its trips are the same for all streams.
Exprs stack_counted_loop(const StackedSite& site, const Loop& op) {
  Exprs carried(op.carried);
  for (int i = 0; i < op.carried; ++i) carried[i] = site.stacked(kLoopControls + i);
  const Captures captures(rest(site.inputs, kLoopControls + op.carried));
  const auto body = [&](Builder& inner, const Exprs& in) {
    const std::size_t own = kLoopControls + op.carried;
    const Exprs inputs = part(in, 0, own) + captures.inside(inner, rest(in, own));
    return Exprs{in[1]} + rest(inline_stacked(inner, *op.body, inputs, site.streams), 1);
  };
  const Exprs operands = carried + captures.inputs();
  const Loop loop{site.builder.subgraph(body_inputs(operands), body), op.carried, op.trips};
  Exprs results = site.builder.append(loop, part(site.inputs, 0, kLoopControls) + operands);
  for (std::size_t i = op.carried; i < results.size(); ++i) {
    results[i] = move_axis(results[i], 1, 0);
  }
  return results;
}

}  // namespace

std::optional<Exprs> stack_control_flow(const StackedSite& site) {
  try {
    if (const auto* branch = site.node.op.as<If>()) return stack_if(site, *branch);
    const auto* loop = site.node.op.as<Loop>();
    if (loop && !site.is_stacked(0) && !site.node.input(1)) return stack_counted_loop(site, *loop);
  } catch (const Error& error) {
    // A size that differs between streams may matter only inside.
    if (error.kind() != Error::Kind::unsupported) throw;
  }
  return std::nullopt;
}

}  // namespace nnc
