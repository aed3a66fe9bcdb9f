// What the operators of ai.onnx.ml share.
#pragma once

#include "importers/onnx/operator.h"

namespace nnc::importer {

// A list attribute as a vector, if the node has it: the first of `names` that it has, whether that
// is a list of floats, of integers or of strings, or a tensor.
struct ListNames {
  std::string floats{};
  std::string integers{};
  std::string tensor{};
  std::string strings{};
};
std::optional<Tensor> find_list(NodeReader& node, const ListNames& names);
Tensor get_list(NodeReader& node, const ListNames& names);  // an error if it has none

// `classlabels_strings`, or else the integers by this name.
Tensor read_labels(NodeReader& node, const std::string& integers);

// Features [N, F], or one sample's [F], as rows of float32 or float64.
Expr feature_rows(const Expr& x);

// In the order in which TreeEnsemble numbers them.
enum class ScoreTransform { none, softmax, logistic, softmax_zero, probit };

ScoreTransform read_score_transform(NodeReader& node);
Expr transformed(const Expr& scores, ScoreTransform transform);

// The label of the highest of each row of scores [N, classes].
Expr best_label(const Expr& scores, const Tensor& labels);
// A classifier's outputs, from scores [N, classes]: the best label, and the transformed scores.
Exprs classification(const Expr& scores, const Tensor& labels, ScoreTransform transform);

}  // namespace nnc::importer
