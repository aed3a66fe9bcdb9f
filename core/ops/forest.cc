#include "core/ops/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/ops/elementwise.h"

namespace nnc::ops {
namespace {

constexpr std::int64_t kMostLevels = 1000;
constexpr double kEndless = std::numeric_limits<double>::infinity();

// Whether each Comparison but `member` holds for a feature below, at and above the threshold.
constexpr bool kHolds[][3] = {{true, true, false},  {true, false, false}, {false, true, true},
                              {false, false, true}, {false, true, false}, {true, false, true}};

}  // namespace

Forest::Forest(std::int64_t nodes, std::int64_t targets, Fn aggregate)
    : nodes_(nodes), targets_(targets), aggregate_(aggregate) {
  if (targets < 1) invalid("there are {} targets, but must be at least 1", targets);
  for (std::int64_t i = 0; i < nodes; ++i) decisions_.push_back({0, 0, {i, i, i, i}});
}

std::int64_t Forest::checked(std::int64_t node) const {
  if (node < 0 || node >= nodes_) invalid("a tree refers to a node that does not exist");
  return node;
}

void Forest::add_root(std::int64_t node) { roots_.push_back(checked(node)); }

void Forest::set_split(std::int64_t node, Split split) {
  if (split.feature < 0) invalid("a tree reads the feature {}", split.feature);
  const std::int64_t branches[] = {checked(split.if_false), checked(split.if_true)};
  const std::int64_t if_missing = branches[split.missing_is_true];
  if (split.comparison == Comparison::member) {
    std::ranges::sort(split.values);
    const std::int64_t search = add_search(split, split.values);
    decisions_[checked(node)] = {split.feature, 0, {search, search, search, if_missing}};
  } else {
    const auto [below, at, above] = kHolds[static_cast<int>(split.comparison)];
    decisions_[checked(node)] = {split.feature,
                                 split.values.at(0),
                                 {branches[below], branches[at], branches[above], if_missing}};
  }
}

// A binary search, made of further nodes.
std::int64_t Forest::add_search(const Split& split, std::span<const double> members) {
  if (members.empty()) return split.if_false;
  const std::size_t middle = members.size() / 2;
  const std::int64_t lower = add_search(split, members.first(middle));
  const std::int64_t higher = add_search(split, members.subspan(middle + 1));
  decisions_.push_back(
      {split.feature, members[middle], {lower, split.if_true, higher, split.if_false}});
  return std::ssize(decisions_) - 1;
}

void Forest::add_vote(std::int64_t node, std::int64_t target, double weight) {
  if (target < 0 || target >= targets_)
    invalid("a leaf votes for target {} of {}", target, targets_);
  votes_.push_back({checked(node), target, weight});
}

std::int64_t Forest::depth() const {
  std::set<std::int64_t> level(roots_.begin(), roots_.end());
  for (std::int64_t depth = 0; depth <= kMostLevels; ++depth) {
    std::set<std::int64_t> next;
    for (const std::int64_t node : level) {
      const auto& successors = decisions_[node].successors;
      const bool is_leaf = std::ranges::count(successors, node) == std::ssize(successors);
      if (!is_leaf) next.insert(successors.begin(), successors.end());
    }
    if (next.empty()) return depth;
    level = std::move(next);
  }
  invalid("a tree has a cycle, or more than {} levels", kMostLevels);
}

// The leaf that each sample reaches in each tree.
Expr Forest::leaves(const Expr& features) const {
  Builder& builder = features.builder();
  Extents columns;
  std::vector<double> limits;
  Extents links;
  for (const Decision& decision : decisions_) {
    columns.push_back(decision.feature);
    limits.push_back(decision.threshold);
    links.insert(links.end(), decision.successors.begin(), decision.successors.end());
  }
  const auto table = [&](const Extents& values) {
    return builder.constant(Tensor::from_integers(DType::int64, {std::ssize(values)}, values));
  };
  const Expr column_table = table(columns);
  const Expr link_table = table(links);
  const Expr limit_table =
      builder.constant(Tensor::from_doubles(DType::float64, {std::ssize(limits)}, limits));
  const Expr flat = flattened(cast(features, DType::float64));
  const Expr row_starts =
      unsqueeze(builder.iota(features.dim(0)), {1}) * builder.dim_scalar(features.dim(1));

  Expr node = expand(table(roots_), {features.dim(0), std::ssize(roots_)});
  for (std::int64_t levels = depth(); levels > 0; --levels) {
    const Expr value = gather(flat, row_starts + gather(column_table, node, 0), 0);
    const Expr limit = gather(limit_table, node, 0);
    const Expr order = cast(limit <= value, DType::int64) + cast(limit < value, DType::int64);
    node = gather(link_table, 4 * node + select(is_nan(value), scalar_like(order, 3), order), 0);
  }
  return node;
}

Tensor Forest::vote_table(DType dtype, double no_vote) const {
  std::vector<double> table(nodes_ * targets_, no_vote);
  for (const auto& [node, target, weight] : votes_) {
    double& entry = table[node * targets_ + target];
    entry = aggregate_ == Fn::Min   ? std::min(entry, weight)
            : aggregate_ == Fn::Max ? std::max(entry, weight)
                                    : entry + weight;
  }
  return Tensor::from_doubles(dtype, {nodes_, targets_}, table);
}

Expr Forest::scores(const Expr& features) const {
  Builder& builder = features.builder();
  if (roots_.empty()) invalid("there is no tree");
  const Dim table_bytes = Dim(nodes_) * targets_ * element_size(DType::float64);
  if (table_bytes.value() > builder.options().limits.max_memory) {
    over_limit("the leaves need {} bytes; raise the limit with --max-memory", table_bytes);
  }
  const std::int64_t last = std::ranges::max(decisions_, {}, &Decision::feature).feature;
  builder.require_at_least(features.dim(1), Dim(last) + 1, "the number of features");

  const double no_vote = aggregate_ == Fn::Min ? kEndless : aggregate_ == Fn::Max ? -kEndless : 0;
  const Expr votes =
      gather(builder.constant(vote_table(features.dtype(), no_vote)), leaves(features), 0);
  const Expr total = reduce(aggregate_, votes, {1}, false);
  if (no_vote == 0) return total;
  return select(equals(total, no_vote), scalar_like(total, 0), total);
}

}  // namespace nnc::ops
