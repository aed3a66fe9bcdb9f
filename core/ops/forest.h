// Decision trees in the one form that every tree operator is read into.
//
// A node compares a feature with a threshold, and has a successor for each outcome. A leaf is its
// own successor, so all samples walk all trees together, with a few Gathers for each level.
#pragma once

#include <array>

#include "core/ops/basics.h"

namespace nnc::ops {

enum class Comparison { at_most, below, at_least, above, equal, unequal, member };

struct Split {
  std::int64_t feature = 0;
  Comparison comparison = Comparison::at_most;
  std::vector<double> values{};  // the threshold, or the members of a set
  std::int64_t if_true = 0;
  std::int64_t if_false = 0;
  bool missing_is_true = false;
};

class Forest {
 public:
  // All nodes start as leaves. A target's score is the Sum, Mean, Min or Max of its votes.
  Forest(std::int64_t nodes, std::int64_t targets, Fn aggregate);

  // A node or a target that does not exist is an error.
  void add_root(std::int64_t node);
  void set_split(std::int64_t node, Split split);
  void add_vote(std::int64_t node, std::int64_t target, double weight);

  // features [N, F], float32 or float64  ->  [N, targets]
  Expr scores(const Expr& features) const;

 private:
  struct Decision {
    std::int64_t feature;
    double threshold;
    std::array<std::int64_t, 4> successors;  // if below, equal, above, missing
  };
  struct Vote {
    std::int64_t node;
    std::int64_t target;
    double weight;
  };

  std::int64_t checked(std::int64_t node) const;
  std::int64_t add_search(const Split& split, std::span<const double> members);
  std::int64_t depth() const;
  Expr leaves(const Expr& features) const;
  Tensor vote_table(DType dtype, double no_vote) const;

  std::vector<Decision> decisions_;
  std::vector<Vote> votes_;
  Extents roots_;
  std::int64_t nodes_;  // without those that set membership adds
  std::int64_t targets_;
  Fn aggregate_;
};

}  // namespace nnc::ops
