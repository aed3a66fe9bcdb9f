// Operands and results as a model gives them: floats, plain integers, or integers with scales.
#pragma once

#include "core/ops/integer.h"
#include "core/ops/quantized.h"

namespace nnc::ops {

// One scale and zero point, one for each position along `axis`, or none.
struct Scales {
  std::vector<double> scales{};
  Extents zeros{};
  int axis = 0;

  void check(DType dtype) const;
  Coding coding(DType dtype) const;  // an error unless there is one positive scale
};

struct Stored : Scales {
  Expr values{};  // may be omitted

  explicit operator bool() const { return static_cast<bool>(values); }
  bool is_real() const { return is_float(values.dtype()); }
  bool is_quantized() const;  // in 8 or 16 bits
  Coded coded() const { return {values, coding(values.dtype())}; }
  Expr real() const;  // in float32 if it is quantized, and else as it is
  Expr zero() const;  // the scalar that stands for it

  Stored with(const Expr& moved) const { return {*this, moved}; }  // along other axes than `axis`
  Stored transposed(const Extents& order) const;

  // As a layer's weights: a scale for each position along `channels`, or one, and one zero point.
  void check_as_weights(int channels) const;
  // The same, beside float activations: int8, and a scale for each channel.
  Quantized dynamic_weights(int channels) const;
};

// What a result is to be. Of integers, only a ReLU or a clip can be its activation.
struct Wanted : Scales {
  DType dtype = DType::float32;
  Activation activation{};

  Coding coding() const;  // within the bounds of the activation
  Expr activated(const Expr& x) const;
};

}  // namespace nnc::ops
