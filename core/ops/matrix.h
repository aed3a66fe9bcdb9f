// Functions of matrices.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// alpha * a * b + beta * c, where c broadcasts to the result or is omitted.
struct Gemm {
  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};
Expr gemm(Expr a, const Expr& b, Expr c, const Gemm& how);
// The same, where `a` is a vector, or has axes in front that the result keeps.
Expr batched_gemm(Expr a, const Expr& b, Expr c, Gemm how);

Expr determinant(const Expr& x);  // of x [..., n, n]

// As NumPy's.
Expr einsum(const Exprs& in, const std::string& equation);
std::size_t einsum_operand_count(const std::string& equation);  // an error if it is malformed

}  // namespace nnc::ops
