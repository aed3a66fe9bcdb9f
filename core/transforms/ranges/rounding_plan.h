// Which nodes of a graph run in integers under --ranges, and which of their inputs are rounded.
//
// Every layer with constant weights does. So does a node between layers, if it needs no floats and
// nothing wants floats of it. All else stays in float32.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/ops/integer.h"
#include "core/transforms/ranges/ranges.h"

namespace nnc {

class RoundingPlan {
 public:
  using Names = std::vector<std::string>;

  // `may_narrow` says whether a convolution's or a dense layer's weights can be rounded.
  RoundingPlan(const Graph& graph, const Options& options,
               std::function<bool(const Node&)> may_narrow);

  bool is_integer_layer(const Node& node) const { return layers_.contains(&node); }
  // The tensors whose ranges an input is rounded by. None if it is left as it is.
  Names rounding_of(const Node& node, std::size_t input) const;
  // Nothing if one of them is to stay in floats, or they span nothing.
  std::optional<ops::Coding> coding_for(const Names& names) const;

 private:
  void plan(const Graph& graph);
  bool can_be_layer(const Node& node) const;
  bool can_follow_layers(const Node& node) const;
  Names ranges_covering(const Value* x, int depth = 0) const;
  Names inherited_ranges(const Value* x) const;
  std::optional<ops::Coding> coding_of(const Value* x) const;

  const Options& options_;
  std::function<bool(const Node&)> may_narrow_;
  std::unordered_set<const Node*> layers_;
  std::unordered_set<const Node*> integer_nodes_;  // the layers too
  std::unordered_set<const Value*> at_hand_;       // what a layer reads, or integers can give
};

}  // namespace nnc
