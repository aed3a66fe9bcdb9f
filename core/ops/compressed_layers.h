// The layers of small speech models: dense ones whose 8-bit weights meet float activations, and
// the recurrent ones that a Cell cannot say. Sequences are [T, B, features].
#pragma once

#include "core/ops/integer.h"
#include "core/ops/quantized.h"

namespace nnc::ops {

// x to int8, with a scale for each position along the axes before `axis`. It is `symmetric` around
// zero, or else spans the values and zero.
Quantized quantize_rows(const Expr& x, int axis, bool symmetric);

// Weights [outputs, inputs]. With `scales` [outputs] they are int8, and so is what they multiply.
struct Matrix {
  Expr values{};
  Expr scales{};
  bool symmetric = true;  // as quantize_rows has it
};
Matrix joined_rows(const std::vector<Matrix>& parts);
Expr apply(const Matrix& matrix, const Expr& x, const Expr& bias = {});  // along the last axis

// Each of these gives y, and then its last states.

Exprs plain_rnn(const Expr& x, const Matrix& w, const Matrix& r, const Expr& bias, const Expr& h,
                const Activation& activation);

// Gates are in the order i, f, c, o. All but w, r and the bias may be omitted.
struct Lstm {
  Matrix w{}, r{};
  Expr bias{};       // [4 * H]
  Expr peepholes{};  // [3, H]: i, f, o
  Expr norms{};      // [4, H]: each gate is normalized, and scaled by these before the bias
  Matrix projection{};
  Expr projection_bias{};
  Activation activation{Fn::Tanh};
  std::optional<float> cell_clip{}, projection_clip{};
};
Exprs lstm(const Expr& x, const Lstm& layer, const Expr& h, const Expr& c);

// Gates take 16 bits, in the same order, and c is int16 in steps of a power of two.
struct IntegerLstm {
  std::vector<Coded> w{}, r{};  // for each gate, or without the first if i is 1 - f
  Exprs biases{};
  Coding hidden{};  // in which h is made
  std::optional<float> cell_clip{};
};
Exprs integer_lstm(const Coded& x, const IntegerLstm& layer, const Coded& h, const Coded& c);

// A singular value decomposition filter. Its `memory` [B, filters, M] is moved on by `features`
// [B, filters], and each unit adds up the products of `rank` filters with their `taps` [filters,
// M].
Expr svdf_memory(const Expr& memory, const Expr& features);
Expr svdf_sums(const Expr& memory, const Expr& taps, const Expr& bias, std::int64_t rank);

}  // namespace nnc::ops
