// A loop as one copy of its body for each trip.
#include "core/builder/loop_parts.h"

namespace nnc {
namespace {

Exprs iteration_inputs(const LoopParts& loop, std::int64_t iteration, const Exprs& carried) {
  const Exprs controls{loop.builder.dim_scalar(iteration), loop.builder.scalar(DType::boolean, 1)};
  return controls + carried + loop.captures;
}

// What the first iteration would scan, of which there is none.
Exprs never_scanned(const LoopParts& loop) {
  const Captures all(iteration_inputs(loop, 0, loop.carried));
  const auto first = [&](Builder& inner, const Exprs& in) {
    return rest(inner.inline_graph(*loop.op.body, all.inside(inner, in)), loop.first_scan());
  };
  return empty_scans(loop.builder, *loop.builder.subgraph(all.input_types(), first), 0);
}

}  // namespace

Exprs unroll(const LoopParts& loop) {
  Builder& builder = loop.builder;
  const std::int64_t limit = builder.options().limits.max_unroll;
  const std::int64_t count = loop.count ? builder.decide_integers(loop.count).at(0) : limit + 1;
  Expr condition = loop.condition;
  Exprs carried = loop.carried;
  std::vector<Exprs> scanned(loop.scans());
  for (std::int64_t i = 0; i < count; ++i) {
    if (condition && builder.decide_integers(condition).at(0) == 0) break;
    const std::int64_t certain_trips = condition ? i + 1 : count;
    if (certain_trips > limit) over_limit("it has more iterations than --max-unroll {}", limit);
    const Exprs out = builder.inline_graph(*loop.op.body, iteration_inputs(loop, i, carried));
    if (condition) condition = body_condition(out[0]);
    carried = part(out, 1, carried.size());
    for (std::size_t k = 0; k < loop.scans(); ++k) scanned[k].push_back(out[loop.first_scan() + k]);
  }
  if (!scanned.empty() && scanned[0].empty()) return carried + never_scanned(loop);
  for (const Exprs& values : scanned) carried.push_back(stack(values, 0));
  return carried;
}

// A size that only an iteration could have measured takes its least value.
Exprs empty_scans(Builder& builder, const Graph& body, std::size_t first_scan) {
  const std::set<std::string> locals = local_symbols(body);
  const auto outside = [&](const Symbol& symbol) {
    return locals.contains(symbol.name) ? Dim(symbol.range.min) : Dim(symbol);
  };
  Exprs scans;
  for (std::size_t i = first_scan; i < body.outputs.size(); ++i) {
    Shape shape{0};
    for (const Dim& dim : body.outputs[i]->type.shape) shape.push_back(dim.substitute(outside));
    scans.push_back(builder.full(body.outputs[i]->type.dtype, shape, 0));
  }
  return scans;
}

}  // namespace nnc
