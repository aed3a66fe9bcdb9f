// What the jobs of specializing a Loop share: keeping it, its sizes, its trips, and unrolling it.
#pragma once

#include "core/builder/control_flow.h"
#include "core/builder/loop.h"

namespace nnc {

// A loop's inputs and its body's both start with two that control it.
inline constexpr std::size_t kLoopControls = 2;

// A Loop node with its operands told apart.
struct LoopParts {
  Builder& builder;
  const Loop& op;
  Exprs carried{};
  Exprs captures{};
  Expr count{};      // may be omitted
  Expr condition{};  // may be omitted

  // A body gives its condition, then what it carries on, then what it scans.
  std::size_t first_scan() const { return 1 + carried.size(); }
  std::size_t scans() const { return op.body->outputs.size() - first_scan(); }
};

Expr body_condition(const Expr& x);  // as a scalar
std::vector<Type> body_inputs(const Exprs& operands);

// Why a body has no one type, if it has none.
using Variation = std::optional<std::string>;
Variation size_variation(const LoopParts& loop, const Graph& body);
// Where a size could change only because some size is 1, this body checks that it does not.
Subgraph with_steady_sizes(const LoopParts& loop, const Subgraph& body, const Exprs& operands);

// The largest trip count that is possible and allowed.
std::int64_t most_trips(const LoopParts& loop);
// Adds the loop with a typed body, which takes `operands` after the controls.
Exprs append_loop(const LoopParts& loop, const Subgraph& body, const Exprs& operands);
Exprs unroll(const LoopParts& loop);
// What a typed body scans in no iterations.
Exprs empty_scans(Builder& builder, const Graph& body, std::size_t first_scan);

}  // namespace nnc
