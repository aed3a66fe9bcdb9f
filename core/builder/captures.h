// What a branch or a loop body takes from the graph around it.
#pragma once

#include <vector>

#include "core/builder/builder.h"

namespace nnc {

// Constants and known dimensions are copied into a subgraph, where they fold further. Only the
// other tensors become inputs of its node.
class Captures {
 public:
  // An omitted value is one that the subgraph does not use.
  explicit Captures(Exprs values);

  const Exprs& inputs() const { return inputs_; }
  std::vector<Type> input_types() const;
  // The captured values inside the subgraph, given its parameters for inputs().
  Exprs inside(Builder& inner, const Exprs& parameters) const;

 private:
  void collect(const Expr& value);
  Expr translate(Builder& inner, const Expr& value, const Exprs& parameters) const;

  Exprs values_;
  Exprs inputs_;
  std::unordered_map<const Value*, std::size_t> positions_;
};

}  // namespace nnc
