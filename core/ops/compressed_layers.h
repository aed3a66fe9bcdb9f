// The layers of small speech models: dense ones whose 8-bit weights meet float activations, and
// the recurrent ones that a Cell cannot say. Sequences are [T, B, features].
#pragma once

#include <array>

#include "core/ops/stored.h"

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
Matrix to_matrix(const Stored& weights, bool symmetric);                 // which may be omitted
Expr apply(const Matrix& matrix, const Expr& x, const Expr& bias = {});  // along the last axis

// Each of these gives y, and then its last states [B, units]. Those may come in any shape.

struct PlainRnn {
  Stored w{}, r{};
  Expr bias{};
  Activation activation{};
  bool symmetric = true;
};
Exprs plain_rnn(const Expr& x, const PlainRnn& layer, const Expr& h);

// Each list is of the gates i, f, c and o. Where the first is omitted throughout, i is 1 - f.
struct Lstm {
  using Gates = std::array<Stored, 4>;

  Gates w{}, r{}, biases{};
  Gates peepholes{};  // which may be omitted, and c has none
  Gates norms{};      // if given, each gate is normalized, and scaled by these before its bias
  Stored projection{};
  Expr projection_bias{};
  Activation activation{Fn::Tanh};
  std::optional<float> cell_clip{}, projection_clip{};
  bool symmetric = true;
  Scales hidden{};  // in which an LSTM of integers makes h
};
// In integers its gates take 16 bits, and c is int16 in steps of a power of two.
Exprs lstm(const Stored& x, const Lstm& layer, const Stored& h, const Stored& c);

// One step of a singular value decomposition filter, from x [B, features]. Each filter remembers
// its last M `features` [filters, features] of x, and each unit adds up the products of `rank`
// filters' memories with their `taps` [filters, M]. `memory` is laid out as suits that, whatever
// its shape.
struct Svdf {
  Stored features{}, taps{};
  Expr bias{};
  std::int64_t rank = 1;
  bool symmetric = true;
};
Exprs svdf(const Stored& x, const Svdf& layer, const Stored& memory, const Wanted& to);

}  // namespace nnc::ops
