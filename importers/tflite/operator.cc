#include "importers/tflite/operator.h"

#include <algorithm>
#include <cmath>

#include "core/ops/integer_functions.h"
#include "core/ops/quantized.h"

namespace nnc::tflite {
namespace {

// The operation on one part, real or imaginary, of each complex input.
Operation of_part(Operation op, int part) {
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    if (op[i] && is_complex(op.tensor(i))) op.inputs[i] = element(op[i], -1, part);
  }
  return op;
}

}  // namespace

const schema::Tensor& Operation::tensor(std::size_t input) const {
  if (!(*this)[input]) invalid("input {} is required", input);
  return *input_tensors[input];
}

bool Operation::is_quantized(std::size_t input) const {
  return (*this)[input] && is_integer(inputs[input].dtype()) && tflite::is_quantized(tensor(input));
}

Expr Operation::decoded(std::size_t input) const {
  const Expr x = (*this)[input];
  if (!is_quantized(input)) return x;
  const auto [scales, zeros, axis] = scales_of(tensor(input));
  const Extents count = scales.size() == 1 ? Extents{} : Extents{std::ssize(scales)};
  return ops::by_granularity(
      {x, builder.constant(Tensor::from_doubles(DType::float32, count, scales)),
       builder.constant(Tensor::from_integers(x.dtype(), count, zeros))},
      {axis}, ops::dequantize);
}

Expr Operation::zero() const {
  return scalar_like(inputs[0], is_quantized() ? static_cast<double>(coded().coding.zero) : 0);
}

ops::Coding Operation::result(schema::ActivationFunctionType activation) const {
  const ops::Coding coding = coding_of(*output_tensors[0]);
  const auto [function, low, high] = to_activation(activation);
  if (function == Fn::Identity) return coding;
  if (function == Fn::Tanh) unsupported("a fused TANH of integers is not supported");
  return coding.clipped(low, function == Fn::Relu ? HUGE_VALF : high);
}

Extents Operation::integers(std::size_t input, std::string_view what) const {
  ops::expect_integer((*this)[input], what);
  return builder.decide_integers(inputs[input]);
}

Activation to_activation(schema::ActivationFunctionType activation) {
  using enum schema::ActivationFunctionType;
  switch (activation) {
    case NONE: return {};
    case RELU: return {Fn::Relu};
    case RELU_N1_TO_1: return {Fn::Clip, -1, 1};
    case RELU6: return {Fn::Clip, 0, 6};
    case TANH: return {Fn::Tanh};
    default: unsupported("the fused activation {} is not supported", static_cast<int>(activation));
  }
}

Expr activate(const Expr& x, schema::ActivationFunctionType activation) {
  const Activation function = to_activation(activation);
  // LiteRT runs these layers as if they had no activation, so a file cannot be trusted to mean it.
  if (function.fn == Fn::Tanh) unsupported("a fused TANH is supported only in recurrent operators");
  if (function.fn != Fn::Clip || is_float(x.dtype())) return unary(function, x);
  return binary(Fn::Min, binary(Fn::Max, x, scalar_like(x, function.alpha)),
                scalar_like(x, function.beta));
}

Exprs Operator::apply(const Operation& op, const void* options) const {
  const auto run = [&](const Operation& changed) { return reader.read(changed, options); };
  const auto holds_complex = [](const schema::Tensor* tensor) {
    return tensor && is_complex(*tensor);
  };
  using enum schema::BuiltinOperator;
  if (std::ranges::any_of(op.input_tensors, holds_complex) && code != REAL && code != IMAG &&
      code != COMPLEX_ABS) {
    if (integers != Integers::moved || code == CAST || !is_complex(*op.output_tensors[0])) {
      unsupported("complex numbers can only be moved, or taken apart");
    }
    Exprs results = run(of_part(op, 0));
    const Exprs imaginary = run(of_part(op, 1));
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = stack({results[i], imaginary[i]}, -1);
    return results;
  }
  if (integers == Integers::moved || integers == Integers::handled || !op.is_quantized())
    return run(op);

  Operation real = op;
  if (integers == Integers::pieces || (integers == Integers::table && is_byte(op[0].dtype()))) {
    return {ops::tabulate(op.coded(), op.result(), [&](const Expr& x) {
      real.inputs[0] = x;
      return run(real)[0];
    })};
  }
  for (std::size_t i = 0; i < op.inputs.size(); ++i) real.inputs[i] = op.decoded(i);
  return {ops::encode(run(real)[0], op.result())};
}

const std::map<schema::BuiltinOperator, Operator>& all_operators() {
  static const auto all = [] {
    std::map<schema::BuiltinOperator, Operator> rows;
    for (const auto family :
         {math_operators, movement_operators, layer_operators, recurrent_operators}) {
      for (const Operator& row : family()) rows.emplace(row.code, row);
    }
    return rows;
  }();
  return all;
}

}  // namespace nnc::tflite
