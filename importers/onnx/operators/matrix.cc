// Matrix products.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_matmul(NodeReader&) {
  return [](const Exprs& in) { return matmul(in[0], in[1]); };
}

Expr scaled(const Expr& x, float factor) {
  if (factor == 1) return x;
  if (is_float(x.dtype())) return x * factor;
  return cast(cast(x, DType::float64) * factor, x.dtype());
}

Translation import_gemm(NodeReader& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const bool transpose_a = node.integer("transA", 0) != 0;
  const bool transpose_b = node.integer("transB", 0) != 0;
  if (node.opset() < 7) node.ignore("broadcast");
  return [=](Builder& builder, const Exprs& in) {
    expect_rank(in[0], 2, "A");
    expect_rank(in[1], 2, "B");
    const Expr a = transpose_a ? transpose(in[0], {1, 0}) : in[0];
    const Expr& b = in[1];
    const Dim& columns = b.dim(transpose_b ? 0 : 1);
    Expr c;
    if (in[2] && beta != 0) c = scaled(expect_broadcast_to(in[2], {a.dim(0), columns}, "C"), beta);

    const FullyConnected layer{.transposed_weights = transpose_b};
    const bool floats = is_float(a.dtype());
    const bool c_is_bias = c && (c.rank() < 2 || c.dim(0) == 1);
    if (floats && c_is_bias && alpha == 1) {
      return builder.emit(layer, {a, b, expand(reshape(c, {c.size()}), {columns})});
    }
    const Expr products =
        floats ? builder.emit(layer, {a, b}) : matmul(a, transpose_b ? transpose(b, {1, 0}) : b);
    return c ? scaled(products, alpha) + c : scaled(products, alpha);
  };
}

constexpr Operator kMatrixOperators[] = {
    {"Gemm", 1, {2, 3}, 1, import_gemm},
    {"MatMul", 1, {2, 2}, 1, import_matmul},
};

}  // namespace

OperatorTable matrix_operators() { return kMatrixOperators; }

}  // namespace nnc::importer
