#include "importers/onnx/operators/ml_common.h"

#include <numbers>

#include "core/ops/reduction.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// A softmax that leaves zeros out.
Expr softmax_zero(const Expr& scores) {
  constexpr double kZero = 1e-7;
  const Expr powers = unary(Fn::Exp, scores - reduce(Fn::Max, scores, {1}));
  const Expr kept = select(unary(Fn::Abs, scores) <= kZero, scalar_like(scores, 0), powers);
  const Expr total = reduce(Fn::Sum, kept, {1});
  return select(total <= 0, scalar_like(scores, 0.5), kept / total);
}

// Through Winitzki's approximation of the inverse error function, as ONNX's reference has it.
Expr probit(const Expr& probability) {
  constexpr double kA = 0.147;
  const Expr x = 2 * probability - 1;
  const Expr log = unary(Fn::Log, (1 - x) * (1 + x));
  const Expr middle = 2 / (std::numbers::pi * kA) + 0.5 * log;
  const Expr square = unary(Fn::Sqrt, middle * middle - log / kA) - middle;
  return unary(Fn::Sign, x) * unary(Fn::Sqrt, 2 * square);
}

}  // namespace

std::optional<Tensor> find_list(NodeReader& node, const ListNames& names) {
  // Some exporters write the list that they do not use too, and leave it empty.
  const Strings strings = node.find<Strings>(names.strings).value_or(Strings());
  if (!strings.empty()) {
    if (!node.integers(names.integers).empty()) {
      invalid("it has both {} and {}", quote(names.strings), quote(names.integers));
    }
    return Tensor::from_strings({std::ssize(strings)}, strings);
  }
  if (const auto floats = node.find<Floats>(names.floats)) {
    const std::vector<double> values(floats->begin(), floats->end());
    return Tensor::from_doubles(DType::float32, {std::ssize(values)}, values);
  }
  if (const auto integers = node.find<Extents>(names.integers)) {
    return Tensor::from_integers(DType::int64, {std::ssize(*integers)}, *integers);
  }
  if (const auto tensor = node.find<Tensor>(names.tensor))
    return tensor->reshaped({tensor->size()});
  return std::nullopt;
}

Tensor get_list(NodeReader& node, const ListNames& names) {
  if (std::optional<Tensor> list = find_list(node, names)) return *list;
  const std::string& other = names.integers.empty() ? names.tensor : names.integers;
  invalid("the attribute {} is missing", quote(names.floats.empty() ? other : names.floats));
}

Tensor read_labels(NodeReader& node, const std::string& integers) {
  return get_list(node, {.integers = integers, .strings = "classlabels_strings"});
}

Expr feature_rows(const Expr& x) {
  const Expr rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  expect_rank(rows, 2, "the input");
  return x.dtype() == DType::float64 ? rows : cast(rows, DType::float32);
}

ScoreTransform read_score_transform(NodeReader& node) {
  return node.choice<ScoreTransform>("post_transform",
                                     {{"NONE", ScoreTransform::none},
                                      {"SOFTMAX", ScoreTransform::softmax},
                                      {"LOGISTIC", ScoreTransform::logistic},
                                      {"SOFTMAX_ZERO", ScoreTransform::softmax_zero},
                                      {"PROBIT", ScoreTransform::probit}});
}

Expr transformed(const Expr& scores, ScoreTransform transform) {
  switch (transform) {
    case ScoreTransform::none: break;
    case ScoreTransform::softmax: return softmax(scores, 1);
    case ScoreTransform::logistic: return unary(Fn::Sigmoid, scores);
    case ScoreTransform::softmax_zero: return softmax_zero(scores);
    case ScoreTransform::probit: return probit(scores);
  }
  return scores;
}

Expr best_label(const Expr& scores, const Tensor& labels) {
  Builder& builder = scores.builder();
  builder.require_equal(labels.size(), scores.dim(1), "the number of class labels");
  const Expr best = arg_reduce(scores, Fn::Max, 1, /*keep_axis=*/false);
  return gather(builder.constant(labels), best, 0);
}

Exprs classification(const Expr& scores, const Tensor& labels, ScoreTransform transform) {
  return {best_label(scores, labels), cast(transformed(scores, transform), DType::float32)};
}

}  // namespace nnc::importer
