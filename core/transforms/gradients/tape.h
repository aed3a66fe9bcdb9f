// The reverse walk. It knows no op: what each one means is in rules.h.
#pragma once

#include <optional>
#include <vector>

#include "core/builder/rewrite.h"
#include "core/transforms/gradients/adjoint.h"

namespace nnc::gradients {

// Which values of a graph lie between its sources, whose gradients are wanted, and its sinks, where
// gradients arrive.
class Paths {
 public:
  Paths(const Graph& graph, const std::vector<Value*>& sources, const std::vector<Value*>& sinks);

  bool follows_source(const Value* value) const { return value && follows_source_[value->id]; }
  bool reaches_sink(const Value* value) const { return value && reaches_sink_[value->id]; }
  bool holds(const Value* value) const { return follows_source(value) && reaches_sink(value); }

 private:
  std::vector<bool> follows_source_;
  std::vector<bool> reaches_sink_;  // through floats alone, since integers have no gradient
};

// A node on a path, and its counterpart in the graph that is being built.
struct Recorded {
  const Node& node;
  Exprs inputs;
  Exprs outputs;  // and then whatever its rule saved
};

class Tape {
 public:
  Tape(const Graph& graph, std::vector<Value*> sources, std::vector<Value*> sinks);

  // A Rule for the forward pass: it notes each node that lies on a path.
  std::optional<Exprs> record(const Site& site);

  // Takes the sources' counterparts, and a gradient for each sink. Gives one for each source.
  std::vector<Adjoint> pull_back(const Exprs& sources, const Exprs& seeds) const;

 private:
  std::vector<Value*> sources_;
  std::vector<Value*> sinks_;
  Paths paths_;
  std::vector<Recorded> steps_;
};

// Adds a graph's nodes and their gradients. `seeds` has one for each of its outputs, omitted where
// it is zero. Gives the gradients of the inputs at the `wanted` positions.
std::vector<Adjoint> inline_backward(Builder& builder, const Graph& graph, const Exprs& inputs,
                                     const std::vector<std::size_t>& wanted, const Exprs& seeds);

}  // namespace nnc::gradients
