// The tree ensembles of ai.onnx.ml, each read into a Forest.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/ops/forest.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/ml_common.h"

namespace nnc::importer {
namespace {

using Reals = std::vector<double>;

template <class T>
std::vector<T> sized(std::vector<T> values, std::size_t size, std::string_view name) {
  expect_count(values.size(), size, name);
  return values;
}

Extents integers(NodeReader& node, const std::string& name, std::size_t size) {
  return sized(node.get<Extents>(name), size, name);
}

// From a list of floats, or from a tensor by that name or its `_as_tensor` form.
Reals reals(NodeReader& node, const std::string& name, std::size_t size) {
  return sized(get_list(node, {name, "", name + "_as_tensor"}).to_doubles(), size, name);
}

Extents missing_rules(NodeReader& node, std::size_t size) {
  const std::string name = "nodes_missing_value_tracks_true";
  const Extents rules = node.integers(name);
  return rules.empty() ? Extents(size) : sized(rules, size, name);
}

std::int64_t below(std::int64_t value, std::size_t count, std::string_view what) {
  if (value < 0 || value >= static_cast<std::int64_t>(count)) {
    invalid("{} is {}, but must be at least 0 and below {}", what, value, count);
  }
  return value;
}

// ---- TreeEnsemble: inner nodes and leaves are numbered apart ----

// The sets are listed one after another, with a NaN after each.
Reals take_set(std::span<const double>& sets) {
  const auto end = std::ranges::find_if(sets, [](double value) { return std::isnan(value); });
  Reals members(sets.begin(), end);
  sets = sets.subspan(std::min(members.size() + 1, sets.size()));
  return members;
}

// Each inner node's successor on one side, with the leaves numbered after the inner nodes.
Extents successors(NodeReader& node, const std::string& side, std::size_t inner,
                   std::size_t leaves) {
  Extents ids = integers(node, "nodes_" + side + "nodeids", inner);
  const Extents is_leaf = integers(node, "nodes_" + side + "leafs", inner);
  for (std::size_t i = 0; i < inner; ++i) {
    ids[i] = is_leaf[i] ? inner + below(ids[i], leaves, "a leaf") : below(ids[i], inner, "a node");
  }
  return ids;
}

Forest read_forest(NodeReader& node) {
  constexpr Fn kAggregates[] = {Fn::Mean, Fn::Sum, Fn::Min, Fn::Max};
  constexpr int kComparisons = static_cast<int>(Comparison::member) + 1;  // numbered alike
  const Extents features = node.get<Extents>("nodes_featureids");
  const Extents targets = node.get<Extents>("leaf_targetids");
  const std::size_t inner = features.size();
  const auto tensor = [&](const char* name, std::size_t size) {
    return sized(node.get<Tensor>(name).to_doubles(), size, name);
  };
  const Extents modes = sized(node.get<Tensor>("nodes_modes").to_integers(), inner, "nodes_modes");
  const Reals splits = tensor("nodes_splits", inner);
  const Reals weights = tensor("leaf_weights", targets.size());
  const Extents if_true = successors(node, "true", inner, targets.size());
  const Extents if_false = successors(node, "false", inner, targets.size());
  const Extents missing = missing_rules(node, inner);
  const Reals members = node.find<Tensor>("membership_values").value_or(Tensor()).to_doubles();
  const std::int64_t aggregate = node.integer("aggregate_function", 1);
  node.ignore("nodes_hitrates");

  Forest forest(inner + targets.size(), node.integer("n_targets"),
                kAggregates[below(aggregate, std::size(kAggregates), "aggregate_function")]);
  std::span<const double> sets = members;
  for (std::size_t i = 0; i < inner; ++i) {
    const auto comparison = static_cast<Comparison>(below(modes[i], kComparisons, "a node's mode"));
    const Reals values = comparison == Comparison::member ? take_set(sets) : Reals{splits[i]};
    forest.set_split(i,
                     {features[i], comparison, values, if_true[i], if_false[i], missing[i] != 0});
  }
  for (std::size_t i = 0; i < targets.size(); ++i)
    forest.add_vote(inner + i, targets[i], weights[i]);
  for (const std::int64_t root : node.get<Extents>("tree_roots")) {
    forest.add_root(below(root, inner, "a root"));
  }
  return forest;
}

Translation import_tree_ensemble(NodeReader& node) {
  constexpr int kTransforms = static_cast<int>(ScoreTransform::probit) + 1;
  const Forest forest = read_forest(node);
  const auto transform = static_cast<ScoreTransform>(
      below(node.integer("post_transform", 0), kTransforms, "post_transform"));
  return [=](const Exprs& in) {
    return cast(transformed(forest.scores(feature_rows(in[0])), transform), in[0].dtype());
  };
}

// ---- The classifier and the regressor: a node is named by its tree and a number ----

// Absent for a leaf.
std::optional<Comparison> parse_mode(const std::string& mode) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF") return std::nullopt;
  const auto* found = std::ranges::find(kModes, mode);
  if (found == std::end(kModes)) invalid("a node has the unknown mode {}", quote(mode));
  return static_cast<Comparison>(found - kModes);
}

struct Votes {
  Votes(NodeReader& node, const std::string& prefix)
      : targets(node.get<Extents>(prefix + "_ids")),
        trees(integers(node, prefix + "_treeids", targets.size())),
        nodes(integers(node, prefix + "_nodeids", targets.size())),
        weights(reals(node, prefix + "_weights", targets.size())) {}

  Extents targets;
  Extents trees;
  Extents nodes;
  Reals weights;
};

Forest read_named_forest(NodeReader& node, const Votes& votes, std::int64_t targets, Fn aggregate) {
  const Extents trees = node.get<Extents>("nodes_treeids");
  const std::size_t count = trees.size();
  const Extents ids = integers(node, "nodes_nodeids", count);
  const Extents features = integers(node, "nodes_featureids", count);
  const Extents true_ids = integers(node, "nodes_truenodeids", count);
  const Extents false_ids = integers(node, "nodes_falsenodeids", count);
  const Strings modes = sized(node.get<Strings>("nodes_modes"), count, "nodes_modes");
  const Reals thresholds = reals(node, "nodes_values", count);
  const Extents missing = missing_rules(node, count);
  node.ignore("nodes_hitrates");
  node.ignore("nodes_hitrates_as_tensor");

  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> numbers;
  for (std::size_t i = 0; i < count; ++i) numbers[{trees[i], ids[i]}] = i;
  const auto number = [&](std::int64_t tree, std::int64_t id) {
    if (!numbers.contains({tree, id})) invalid("tree {} has no node {}", tree, id);
    return numbers[{tree, id}];
  };

  Forest forest(count, targets, aggregate);
  std::set<std::int64_t> started;
  for (std::size_t i = 0; i < count; ++i) {
    if (started.insert(trees[i]).second) forest.add_root(i);
    if (const std::optional<Comparison> comparison = parse_mode(modes[i])) {
      forest.set_split(
          i, {features[i], *comparison, Reals{thresholds[i]}, number(trees[i], true_ids[i]),
              number(trees[i], false_ids[i]), missing[i] != 0});
    }
  }
  for (std::size_t i = 0; i < votes.targets.size(); ++i) {
    forest.add_vote(number(votes.trees[i], votes.nodes[i]), votes.targets[i], votes.weights[i]);
  }
  return forest;
}

Tensor read_base_values(NodeReader& node) {
  return find_list(node, {"base_values", "", "base_values_as_tensor"}).value_or(Tensor());
}

Expr plus_base(const Expr& scores, const Tensor& base) {
  if (base.size() == 0) return scores;
  return scores + expand(cast(scores.builder().constant(base), scores.dtype()), {scores.dim(1)});
}

Translation import_tree_regressor(NodeReader& node) {
  const Fn aggregate = node.choice<Fn>(
      "aggregate_function",
      {{"SUM", Fn::Sum}, {"AVERAGE", Fn::Mean}, {"MIN", Fn::Min}, {"MAX", Fn::Max}});
  const Forest forest =
      read_named_forest(node, Votes(node, "target"), node.integer("n_targets"), aggregate);
  const Tensor base = read_base_values(node);
  const ScoreTransform transform = read_score_transform(node);
  return [=](const Exprs& in) {
    const Expr scores = plus_base(forest.scores(feature_rows(in[0])), base);
    return cast(transformed(scores, transform), DType::float32);
  };
}

Translation import_tree_classifier(NodeReader& node) {
  const Tensor labels = read_labels(node, "classlabels_int64s");
  const Votes votes(node, "class");
  const Forest forest = read_named_forest(node, votes, labels.size(), Fn::Sum);
  const Tensor base = read_base_values(node);
  const ScoreTransform transform = read_score_transform(node);

  // Where two classes share one score, it is the second one's: a probability or else a margin.
  const std::set voted(votes.targets.begin(), votes.targets.end());
  const bool has_one_score = labels.size() == 2 && voted.size() == 1;
  const bool is_probability =
      (transform == ScoreTransform::none || transform == ScoreTransform::probit) &&
      std::ranges::all_of(votes.weights, [](double weight) { return weight >= 0; });
  return [=](const Exprs& in) {
    Expr scores = plus_base(forest.scores(feature_rows(in[0])), base);
    if (has_one_score) {
      const Expr second = slice(scores, 1, *voted.begin(), 1);
      scores = concat({is_probability ? 1 - second : -second, second}, 1);
    }
    return classification(scores, labels, transform);
  };
}

constexpr Operator kMlTreesOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", 5, {1, 1}, 1, import_tree_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, {1, 1}, 2, import_tree_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, {1, 1}, 1, import_tree_regressor},
};

}  // namespace

OperatorTable ml_trees_operators() { return kMlTreesOperators; }

}  // namespace nnc::importer
