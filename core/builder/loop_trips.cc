// How many trips a loop makes. That is the length of what it scans, and so memory to reserve.
#include <algorithm>

#include "core/builder/loop_parts.h"

namespace nnc {
namespace {

// The most that scanned values reserve for iterations that may never run, if samples can tell.
constexpr std::int64_t kMaxSpeculativeBytes = std::int64_t{64} << 20;
constexpr char kTripsName[] = "trips";

bool is_true(const Value& x) { return x.constant && x.constant->to_integers().at(0) != 0; }

Symbol new_trips(const LoopParts& loop) {
  return loop.builder.context().new_symbol(kTripsName, {0, most_trips(loop)});
}

// Whether `trips` will do as the first dimension of the scanned values. If not, samples tell.
bool can_reserve(const LoopParts& loop, const Graph& body, const Symbol& trips) {
  const bool is_bounded = trips.range.max < loop.builder.options().limits.max_iterations;
  if (!loop.builder.has_samples()) {
    if (is_bounded) return true;
    if (Trace* trace = loop.builder.context().trace) trace->unbounded = trips;
    undecided("data decides how many values it scans: bound them with --dim {}=0..N", trips.name);
  }
  double bytes = 0;
  for (std::size_t i = loop.first_scan(); i < body.outputs.size(); ++i) {
    const Type& type = body.outputs[i]->type;
    bytes += static_cast<double>(product(type.shape).range().max) * element_size(type.dtype);
  }
  const bool is_cheap = bytes * trips.range.max <= kMaxSpeculativeBytes;
  const auto& asked = loop.builder.context().dims;
  return is_bounded && (is_cheap || asked.contains(kTripsName) || asked.contains(trips.name));
}

// The trips of a loop that only its count ends.
Dim counted_trips(const LoopParts& loop, const Graph& body) {
  Builder& builder = loop.builder;
  if (const auto known = builder.known_dims(loop.count)) return max(known->at(0), 0);
  const Symbol trips = new_trips(loop);
  const Expr count = binary(Fn::Max, loop.count, scalar_like(loop.count, 0));
  if (loop.scans() > 0 && !can_reserve(loop, body, trips)) return builder.decide_integers(count)[0];
  builder.require(count <= static_cast<double>(trips.range.max), Fault::loop_limit,
                  fmt::format("its trip count is over {} (see --max-iterations and --dim {})",
                              trips.range.max, trips.name));
  builder.emit_all(Measure{trips}, {count});
  return Dim(trips);
}

Exprs append_counted(const LoopParts& loop, const Subgraph& body, const Dim& trips,
                     const Exprs& operands) {
  if (trips == 0) return loop.carried + empty_scans(loop.builder, *body, loop.first_scan());
  const Exprs controls{loop.builder.dim_scalar(trips), {}};
  return loop.builder.append(Loop{body, loop.op.carried, trips}, controls + operands);
}

// The condition decides how many values are scanned, so the loop counts its iterations.
Exprs append_conditional_scan(const LoopParts& loop, const Subgraph& body, const Exprs& operands) {
  Builder& builder = loop.builder;
  const Symbol trips = new_trips(loop);
  const bool reserves = can_reserve(loop, *body, trips);
  const Exprs counted = Exprs{builder.scalar(DType::int64, 0)} + operands;
  const auto count_too = [&](Builder& inner, const Exprs& in) {
    Exprs out = inner.inline_graph(*body, part(in, 0, kLoopControls) + rest(in, kLoopControls + 1));
    if (!reserves) out.resize(loop.first_scan());
    out.insert(out.begin() + 1, in[kLoopControls] + 1);
    return out;
  };
  const Subgraph counting = builder.subgraph(body_inputs(counted), count_too);
  const Exprs results = builder.append(Loop{counting, loop.op.carried + 1, Dim(trips)},
                                       Exprs{loop.count, loop.condition} + counted);
  if (!reserves)
    return append_counted(loop, body, builder.decide_integers(results[0])[0], operands);
  builder.emit_all(Measure{trips}, {results[0]});
  return rest(results, 1);
}

}  // namespace

std::int64_t most_trips(const LoopParts& loop) {
  const std::int64_t limit = loop.builder.options().limits.max_iterations;
  const auto known = loop.count ? loop.builder.known_dims(loop.count) : std::nullopt;
  return known ? std::clamp<std::int64_t>(known->at(0).range().max, 0, limit) : limit;
}

Exprs append_loop(const LoopParts& loop, const Subgraph& body, const Exprs& operands) {
  const auto& [builder, op, carried, captures, count, condition] = loop;
  const bool has_trips = condition && op.trips.symbol();  // which other nodes refer to
  if (!has_trips) {
    const bool is_counted =
        !condition || (is_true(*condition.value()) && is_true(*body->outputs[0]));
    if (is_counted && !count) invalid("it has neither a trip count nor a condition to end it");
    if (is_counted) return append_counted(loop, body, counted_trips(loop, *body), operands);
    if (loop.scans() > 0) return append_conditional_scan(loop, body, operands);
  }
  const Dim trips = has_trips ? op.trips : Dim(new_trips(loop));
  return builder.append(Loop{body, op.carried, trips}, Exprs{count, condition} + operands);
}

}  // namespace nnc
