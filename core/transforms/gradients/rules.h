// One rule for each op class: from the gradients that arrive at a node's outputs to those of its
// inputs. Rules are said in ordinary ops, so every backend runs them. Kinks and ties follow
// PyTorch.
#pragma once

#include "core/transforms/gradients/tape.h"

namespace nnc::gradients {

// Adds a node to the forward pass. Most rules need only its inputs and outputs. What the others
// need is saved, and follows the outputs.
Exprs emit_and_save(const Site& site);
// The Loop's results, then its iterations and what it carried into each, stacked.
Exprs emit_with_history(Builder& builder, const Loop& op, const Exprs& inputs);

// Rewrites Recurrent and Cell, which have no rule of their own, into ops that do.
Graph spell_out_recurrence(const Graph& graph, const Options& options);

// The gradient for arguments[which] of y = function(arguments), before any sum over a broadcast.
// It is omitted where the function is piecewise constant.
Expr chain_rule(const Activation& function, const Exprs& arguments, std::size_t which,
                const Expr& y, const Expr& gradient);

// Zero elsewhere, even if the gradient is infinite there.
Expr only_where(const Expr& condition, const Expr& gradient);

// The gradient of a Windows op, for an input of this length.
Expr overlap_add(const Expr& gradient, const Windows& op, const Dim& length);

class Rules final : public OpVisitor {
 public:
  Rules(const Recorded& step, const Paths& paths, Exprs arriving, std::vector<Adjoint*> leaving)
      : step_(step), paths_(paths), arriving_(std::move(arriving)), leaving_(std::move(leaving)) {}

  NNC_VISIT_ALL_OPS

 private:
  Builder& builder() const { return step_.outputs[0].builder(); }
  Expr in(std::size_t i) const { return i < step_.inputs.size() ? step_.inputs[i] : Expr(); }
  const Expr& out(std::size_t i = 0) const { return step_.outputs.at(i); }
  // What arrives at an output. It is omitted if zero, which that of an only output never is.
  const Expr& arriving(std::size_t i = 0) const { return arriving_.at(i); }

  bool wants(std::size_t i) const { return i < leaving_.size() && leaving_[i] != nullptr; }
  Adjoint& adjoint(std::size_t i) const { return *leaving_.at(i); }
  // Sums over whatever the input was broadcast to. An unwanted or omitted gradient is dropped.
  void give(std::size_t i, const Expr& gradient) const {
    if (wants(i) && gradient) adjoint(i).add(gradient);
  }
  // For an input with one element for each position on `axis`.
  void give_by_channel(std::size_t i, const Expr& gradient, int axis) const;

  // Handles a Conv's or FullyConnected's epilogue, and gives the gradient of the bare product.
  template <class Layer>
  Expr through_epilogue(Layer op, int channel_axis) const;
  // Integers stop a gradient in silence, unless they are floats in disguise.
  void expect_no_disguised_floats(std::size_t input) const;

  const Recorded& step_;
  const Paths& paths_;
  Exprs arriving_;
  std::vector<Adjoint*> leaving_;  // null for an input that is not on a path
};

}  // namespace nnc::gradients
