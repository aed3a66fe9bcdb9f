// Operators that combine the elements along axes: reductions, running sums and matrix products.
#include "core/ops/reduction.h"

#include "core/ops/matrix.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

template <Reduction kFormula>
Translation import_reduce(NodeReader& node) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  const bool keep_axes = node.flag("keepdims", true);
  const bool empty_means_none = node.flag("noop_with_empty_axes");
  return [=](const Exprs& in) {
    Extents axes = attribute_or_input(attribute, in[1]).value_or(Extents{});
    if (axes.empty() && !empty_means_none) axes = axis_range(0, in[0].rank());
    return reduction(in[0], kFormula, axes, keep_axes);
  };
}

template <Fn kFunction>
Translation import_arg_reduce(NodeReader& node) {
  return call(arg_reduce, kFunction, node.integer("axis", 0), node.flag("keepdims", true),
              node.flag("select_last_index"));
}

template <Fn kFunction>
Translation import_cumulative(NodeReader& node) {
  const bool exclusive = node.flag("exclusive");
  const bool backward = node.flag("reverse");
  return [=](const Exprs& in) {
    return cumulative(in[0], kFunction, single_integer(in[1], "axis"), exclusive, backward);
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

Translation import_gemm(NodeReader& node) {
  if (node.opset() < 7) node.ignore("broadcast");
  const Gemm how{node.real("alpha", 1), node.real("beta", 1), node.integer("transA", 0) != 0,
                 node.integer("transB", 0) != 0};
  return node.opset() < 29 ? call(gemm, how) : call(batched_gemm, how);
}

Translation import_einsum(NodeReader& node) {
  const auto equation = node.get<std::string>("equation");
  if (const std::size_t count = einsum_operand_count(equation); count != node.input_count()) {
    invalid("the equation has {} operands, but the node has {} inputs", count, node.input_count());
  }
  return [=](const Exprs& in) { return einsum(in, equation); };
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", 1, {1, 1}, 1, import_arg_reduce<Fn::Max>},
    {"ArgMin", 1, {1, 1}, 1, import_arg_reduce<Fn::Min>},
    {"CumProd", 26, {2, 2}, 1, import_cumulative<Fn::Prod>},
    {"CumSum", 11, {2, 2}, 1, import_cumulative<Fn::Sum>},
    {"ReduceL1", 1, {1, 2}, 1, import_reduce<l1_norm>},
    {"ReduceL2", 1, {1, 2}, 1, import_reduce<l2_norm>},
    {"ReduceLogSum", 1, {1, 2}, 1, import_reduce<log_sum>},
    {"ReduceLogSumExp", 1, {1, 2}, 1, import_reduce<log_sum_exp>},
    {"ReduceMax", 1, {1, 2}, 1, import_reduce<reduce_by<Fn::Max>>},
    {"ReduceMean", 1, {1, 2}, 1, import_reduce<reduce_by<Fn::Mean>>},
    {"ReduceMin", 1, {1, 2}, 1, import_reduce<reduce_by<Fn::Min>>},
    {"ReduceProd", 1, {1, 2}, 1, import_reduce<reduce_by<Fn::Prod>>},
    {"ReduceSum", 1, {1, 2}, 1, import_reduce<reduce_by<Fn::Sum>>},
    {"ReduceSumSquare", 1, {1, 2}, 1, import_reduce<sum_square>},
    {"TopK", 1, {1, 2}, 2, import_top_k},

    {"Det", 11, {1, 1}, 1, import_call<determinant>, "a symbolic order costs as much as its bound"},
    {"Einsum", 12, {1, kVariadic}, 1, import_einsum},
    {"Gemm", 1, {2, 3}, 1, import_gemm},
    {"MatMul", 1, {2, 2}, 1, import_call<matmul>},
};

}  // namespace

OperatorTable reduction_operators() { return kReductionOperators; }

}  // namespace nnc::importer
