// Runs the kernels of a node on constants: at once, or whenever its result is read.
#pragma once

#include <deque>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

class Fold {
 public:
  using Constants = std::vector<std::optional<Tensor>>;

  Fold(const Op& op, const Constants& inputs, const std::vector<Type>& types);

  const Node& node() const { return nodes_.back(); }
  std::vector<Tensor> evaluate(const Limits& limits) const;

  // A copy of a weight is best computed when it is packed. It then never lies beside the other
  // weights, and a later program finds it packed without computing it again.
  bool can_wait(const Options& options) const;
  Tensor deferred(const Limits& limits) const;

 private:
  const Node& add_node(const Op& op, std::vector<Value*> inputs, const std::vector<Type>& types);
  std::vector<Value*> values_of(const Constants& inputs);
  Value* value_of(const Tensor& constant);

  Constants inputs_;
  // Whether the deferred folds among the inputs are nodes too, so that their movements are views.
  bool joins_folds_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::map<const TensorSource*, Value*> folded_;
};

}  // namespace nnc
