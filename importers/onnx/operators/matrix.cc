// Functions of matrices.
#include "core/ops/matrix.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_gemm(NodeReader& node) {
  if (node.opset() < 7) node.ignore("broadcast");
  return call(gemm, Gemm{node.real("alpha", 1), node.real("beta", 1),
                         node.integer("transA", 0) != 0, node.integer("transB", 0) != 0});
}

Translation import_einsum(NodeReader& node) {
  const auto equation = node.get<std::string>("equation");
  if (const std::size_t count = einsum_operand_count(equation); count != node.input_count()) {
    invalid("the equation has {} operands, but the node has {} inputs", count, node.input_count());
  }
  return [=](const Exprs& in) { return einsum(in, equation); };
}

constexpr Operator kMatrixOperators[] = {
    {"Det", 11, {1, 1}, 1, import_call<determinant>, "a symbolic order costs as much as its bound"},
    {"Einsum", 12, {1, kVariadic}, 1, import_einsum},
    {"Gemm", 1, {2, 3}, 1, import_gemm},
    {"MatMul", 1, {2, 2}, 1, import_call<matmul>},
};

}  // namespace

OperatorTable matrix_operators() { return kMatrixOperators; }

}  // namespace nnc::importer
