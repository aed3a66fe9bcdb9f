// A loop over a graph whose inputs and outputs are tied to the loop's own: sliced, carried or
// whole.
#pragma once

#include <map>
#include <optional>

#include "core/ops/basics.h"

namespace nnc::ops {

// How a tensor is cut into a part for each iteration, or joined from them.
struct AxisParts {
  std::int64_t axis{}, start{}, end{}, stride{}, size{};

  Expr cut(const Expr& x) const;  // as [iterations, a part...]. Only a whole axis is supported.
  Expr join(const Expr& stacked) const;
  Expr oriented(const Expr& x) const { return stride < 0 ? reverse(x, 0) : x; }
};

struct PortTie {
  std::size_t place = 0;  // of the outer input, or of the body's output
  std::optional<AxisParts> parts{};
};

struct PortTies {
  std::vector<std::optional<PortTie>> inputs{};  // for each input of the body
  std::vector<PortTie> outputs{};
  std::optional<std::size_t> iteration{}, condition{};  // an input and an output of the body
};

class MappedLoop {
 public:
  using Places = std::map<std::size_t, std::size_t>;

  // `back_edges` has the output that feeds an input of the body. `counter` declares its iteration.
  MappedLoop(Subgraph body, PortTies map, Places back_edges, Declaration counter);

  // If `is_loop`, the first inputs are a trip count and a condition. Otherwise the slices count.
  Exprs build(Builder& builder, const Exprs& in, bool is_loop) const;

 private:
  PortTie tie(std::size_t parameter) const { return map_.inputs[parameter].value_or(PortTie{}); }
  bool is_carried(const PortTie& output) const {
    return !output.parts && carried_results_.contains(output.place);
  }
  Exprs step(const Expr& iteration, const Exprs& values) const;

  Subgraph body_;
  PortTies map_;
  Places back_edges_;
  Declaration counter_;
  Places carried_results_;               // where the source of a back edge is among the operands
  std::vector<std::size_t> parameters_;  // of the operands, the carried ones first
};

}  // namespace nnc::ops
