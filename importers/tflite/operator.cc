#include "importers/tflite/operator.h"

#include <algorithm>

#include "core/ops/integer_functions.h"

namespace nnc::tflite {
namespace {

bool holds_complex(const schema::Tensor* tensor) { return tensor && is_complex(*tensor); }

// Complex numbers are moved one part at a time.
Exprs by_parts(const Operation& op, const std::function<Exprs(const Operation&)>& run) {
  const auto on_part = [&](int part) {
    Operation changed = op;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      if (holds_complex(op.input_tensors[i])) changed.inputs[i] = element(op[i], -1, part);
    }
    return run(changed);
  };
  Exprs results = on_part(0);
  for (std::size_t i = 0; const Expr& imaginary : on_part(1)) {
    results[i] = stack({results[i], imaginary}, -1);
    ++i;
  }
  return results;
}

}  // namespace

ops::Stored Operation::stored(std::size_t input) const {
  return {(*this)[input] ? scales_of(*input_tensors[input]) : ops::Scales(), (*this)[input]};
}

ops::Wanted Operation::result(schema::ActivationFunctionType activation) const {
  // LiteRT runs such layers as if they had no activation, so a file cannot be trusted to mean it.
  if (activation == schema::ActivationFunctionType::TANH)
    unsupported("a fused TANH is supported only in recurrent operators");
  return {scales_of(*output_tensors[0]), element_type(output_tensors[0]->type()),
          to_activation(activation)};
}

Extents Operation::integers(std::size_t input) const {
  ops::expect_integer((*this)[input], place(input));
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

Exprs Operator::apply(const Operation& op, const void* options) const {
  using enum schema::BuiltinOperator;
  const auto run = [&](const Operation& changed) { return reader.read(changed, options); };
  if (std::ranges::any_of(op.input_tensors, holds_complex) && code != REAL && code != IMAG &&
      code != COMPLEX_ABS) {
    if (integers == Integers::moved && code != CAST && holds_complex(op.output_tensors[0]))
      return by_parts(op, run);
    unsupported("complex numbers can only be moved, or taken apart");
  }
  if (integers == Integers::moved || integers == Integers::handled || !op.stored().is_quantized())
    return run(op);

  Operation real = op;
  if (integers == Integers::pieces || (integers == Integers::table && is_byte(op[0].dtype()))) {
    return {ops::tabulate(op.stored().coded(), op.result().coding(), [&](const Expr& x) {
      real.inputs[0] = x;
      return run(real)[0];
    })};
  }
  for (std::size_t i = 0; i < op.inputs.size(); ++i) real.inputs[i] = op.stored(i).real();
  return {ops::encode(run(real)[0], op.result().coding())};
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
