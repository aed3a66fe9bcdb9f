// Reductions over axes, and the operators that find the largest elements.
#include <algorithm>
#include <limits>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// Keeps the axes. Over none of them it changes nothing.
Expr fold(Fn function, const Expr& x, const Extents& axes) {
  return axes.empty() ? x : reduce(function, x, axes);
}

Expr as_float(const Expr& x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::float64); }

template <Fn kFunction>
Expr plain(const Expr& x, const Extents& axes) {
  return fold(kFunction, x, axes);
}

Expr l1(const Expr& x, const Extents& axes) { return fold(Fn::Sum, unary(Fn::Abs, x), axes); }

Expr sum_square(const Expr& x, const Extents& axes) {
  return fold(Fn::Sum, widened(x) * widened(x), axes);
}

Expr l2(const Expr& x, const Extents& axes) {
  return unary(Fn::Sqrt, sum_square(as_float(x), axes));
}

Expr log_sum(const Expr& x, const Extents& axes) {
  return unary(Fn::Log, fold(Fn::Sum, as_float(x), axes));
}

Expr log_sum_exp(const Expr& input, const Extents& axes) {
  const Expr x = as_float(input);
  const Expr largest = fold(Fn::Max, x, axes);
  const Expr finite = unary(Fn::Abs, largest) < std::numeric_limits<double>::infinity();
  const Expr shift = select(finite, largest, scalar_like(x, 0));
  return log_sum(unary(Fn::Exp, x - shift), axes) + shift;
}

Translation import_reduce(NodeReader& node, Expr (*formula)(const Expr&, const Extents&)) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  const bool keep_axes = node.flag("keepdims", true);
  const bool empty_means_none = node.flag("noop_with_empty_axes");
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    Extents axes;
    for (const std::int64_t axis : attribute_or_input(attribute, in[1]).value_or(Extents{})) {
      axes.push_back(x.axis(axis));
    }
    std::sort(axes.begin(), axes.end());
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    if (axes.empty() && !empty_means_none) axes = axis_range(0, x.rank());
    const Expr y = cast(formula(x, axes), x.dtype());
    return keep_axes ? y : squeeze(y, axes);
  };
}

template <Expr (*kFormula)(const Expr&, const Extents&)>
Translation import_reduce(NodeReader& node) {
  return import_reduce(node, kFormula);
}

template <Fn kFunction>
Translation import_arg_reduce(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const bool keep_axis = node.flag("keepdims", true);
  const bool last = node.flag("select_last_index");
  return [=](Builder& builder, const Exprs& in) {
    const Expr y = builder.emit(ArgReduce{kFunction, in[0].axis(axis), last}, in);
    return keep_axis ? y : squeeze(y, {axis});
  };
}

Translation import_top_k(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const bool largest = node.flag("largest", true);
  node.flag("sorted");  // a sorted result serves either way
  const std::optional<std::int64_t> k =
      node.opset() < 10 ? std::optional(node.integer("k")) : std::nullopt;
  return [=](Builder& builder, const Exprs& in) {
    const Dim count = k ? *k : single_dim(in[1], "K");
    return builder.emit_all(TopK{in[0].axis(axis), count, largest}, {in[0]});
  };
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", 1, {1, 1}, 1, import_arg_reduce<Fn::Max>},
    {"ArgMin", 1, {1, 1}, 1, import_arg_reduce<Fn::Min>},
    {"ReduceL1", 1, {1, 2}, 1, import_reduce<l1>},
    {"ReduceL2", 1, {1, 2}, 1, import_reduce<l2>},
    {"ReduceLogSum", 1, {1, 2}, 1, import_reduce<log_sum>},
    {"ReduceLogSumExp", 1, {1, 2}, 1, import_reduce<log_sum_exp>},
    {"ReduceMax", 1, {1, 2}, 1, import_reduce<plain<Fn::Max>>},
    {"ReduceMean", 1, {1, 2}, 1, import_reduce<plain<Fn::Mean>>},
    {"ReduceMin", 1, {1, 2}, 1, import_reduce<plain<Fn::Min>>},
    {"ReduceProd", 1, {1, 2}, 1, import_reduce<plain<Fn::Prod>>},
    {"ReduceSum", 1, {1, 2}, 1, import_reduce<plain<Fn::Sum>>},
    {"ReduceSumSquare", 1, {1, 2}, 1, import_reduce<sum_square>},
    {"TopK", 1, {1, 2}, 2, import_top_k},
};

}  // namespace

OperatorTable reduction_operators() { return kReductionOperators; }

}  // namespace nnc::importer
