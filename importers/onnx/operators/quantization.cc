// Quantizing and dequantizing, products of 8-bit tensors, and operators that wrap a float one.
#include "core/ops/quantized.h"
#include "core/ops/reduction.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {

Quantized checked_bytes(const Quantized& x) {
  const DType dtype = x.values.dtype();
  if (!is_byte(dtype)) unsupported("a quantized operand must be int8 or uint8, but is {}", dtype);
  if (x.zero && x.zero.dtype() != dtype)
    invalid("a zero point must be {}, but is {}", dtype, x.zero.dtype());
  if (x.scale) expect_float(x.scale, "a scale");
  return x;
}

namespace {

Granularity read_granularity(NodeReader& node) {
  const std::int64_t block_size = node.integer("block_size", 0);
  if (block_size < 0) invalid("block_size must not be negative, but is {}", block_size);
  return {node.integer("axis", 1), block_size};
}

bool is_quantized_type(DType dtype) {
  return dtype != DType::boolean && bit_width(dtype) <= (is_float(dtype) ? 8 : 16);
}

Translation import_quantize(NodeReader& node) {
  const Granularity granularity = read_granularity(node);
  const std::optional<DType> output_dtype = node.dtype("output_dtype");
  const std::optional<DType> precision = node.dtype("precision");
  const bool saturate = node.flag("saturate", true);
  if (precision && !is_float(*precision))
    invalid("precision must be a float type, but is {}", *precision);
  return [=](const Exprs& in) {
    const DType to = in[2] ? in[2].dtype() : output_dtype.value_or(DType::uint8);
    if (output_dtype && to != *output_dtype)
      invalid("output_dtype is {}, but the zero point is {}", *output_dtype, to);
    if (!is_quantized_type(to)) unsupported("quantizing to {}", to);
    return by_granularity({in[0], in[1], in[2]}, granularity, [&](const Quantized& x) {
      const DType scale_type = x.scale.dtype();
      const DType dividing =
          precision.value_or(scale_type == DType::float8e8m0 ? DType::float32 : scale_type);
      return quantize(cast(x.values, dividing), cast(x.scale, dividing), x.zero, to, saturate);
    });
  };
}

Translation import_dequantize(NodeReader& node) {
  const Granularity granularity = read_granularity(node);
  const std::optional<DType> output_dtype = node.dtype("output_dtype");
  return [=](const Exprs& in) {
    const DType from = in[0].dtype();
    if (from != DType::int32 && !is_quantized_type(from))
      invalid("{} is not a quantized type", from);
    if (in[2] && in[2].dtype() != from)
      invalid("the zero point must be {}, but is {}", from, in[2].dtype());
    return cast(by_granularity({in[0], in[1], in[2]}, granularity, dequantize),
                output_dtype.value_or(in[1].dtype()));
  };
}

Translation import_dynamic_quantize(NodeReader&) {
  return [](const Exprs& in) {
    if (in[0].dtype() != DType::float32) invalid("x must be float32, but is {}", in[0].dtype());
    const auto [values, scale, zero] = quantize_dynamically(in[0]);
    return Exprs{values, scale, zero};
  };
}

// ---- Products ----

// On the left of a product, a vector of parameters runs along the rows.
Quantized left_operand(Quantized a) {
  for (Expr* parameter : {&a.scale, &a.zero}) {
    if (!*parameter || parameter->rank() != 1) continue;
    *parameter =
        reshape(*parameter, parameter->size() == 1 ? Shape{} : Shape{parameter->size(), 1});
  }
  return checked_bytes(a);
}

Quantized per_tensor(Quantized x) {
  x.scale = as_scalar(x.scale, "the input's scale");
  x.zero = as_scalar(x.zero, "the input's zero point");
  return checked_bytes(x);
}

Expr typed_bias(const Expr& bias, DType dtype) {
  if (bias && bias.dtype() != dtype) invalid("the bias must be {}, but is {}", dtype, bias.dtype());
  return bias;
}

Translation import_matmul_integer(NodeReader&) {
  return [](const Exprs& in) {
    return quantized_matmul(left_operand({in[0], {}, in[2]}), checked_bytes({in[1], {}, in[3]}));
  };
}

Translation import_qlinear_matmul(NodeReader&) {
  return [](const Exprs& in) {
    const Quantized y = left_operand({in[7], in[6], in[7]});
    return requantized(left_operand({in[0], in[1], in[2]}), checked_bytes({in[3], in[4], in[5]}),
                       y.scale, y.zero,
                       [](const Quantized& a, const Quantized& b, const Narrowing& to) {
                         return quantized_matmul(a, b, {}, to);
                       });
  };
}

Translation import_matmul_integer_to_float(NodeReader&) {
  return [](const Exprs& in) {
    const Expr bias = in[6] ? cast(typed_bias(in[6], in[2].dtype()), DType::float32) : Expr();
    return cast(quantized_matmul(left_operand({in[0], in[2], in[4]}),
                                 checked_bytes({in[1], in[3], in[5]}), bias),
                in[2].dtype());
  };
}

Translation import_dynamic_quantize_matmul(NodeReader&) {
  return [](const Exprs& in) {
    if (in[0].dtype() != DType::float32) invalid("A must be float32, but is {}", in[0].dtype());
    return quantized_matmul(quantize_dynamically(in[0]), checked_bytes({in[1], in[2], in[3]}),
                            typed_bias(in[4], DType::float32));
  };
}

Translation import_qgemm(NodeReader& node) {
  const float alpha = node.real("alpha", 1);
  const bool transposes_a = node.flag("transA");
  const bool transposes_b = node.flag("transB");
  return [=](const Exprs& in) {
    expect_rank(in[0], 2, "A");
    expect_rank(in[3], 2, "B");
    const Quantized a =
        per_tensor({transposes_a ? transpose(in[0], {1, 0}) : in[0], in[1] * alpha, in[2]});
    const Quantized b =
        checked_bytes({transposes_b ? transpose(in[3], {1, 0}) : in[3], in[4], in[5]});
    const auto product = [&](const Quantized& left, const Quantized& right, const Narrowing& to) {
      return quantized_matmul(left, right, typed_bias(in[6], DType::int32), to);
    };
    return in[7] ? requantized(a, b, as_scalar(in[7], "y_scale"), in[8], product)
                 : product(a, b, {});
  };
}

Expr convolve(const Convolution& how, const Quantized& x, const Quantized& weights,
              const Expr& bias = {}, const Narrowing& to = {}) {
  return quantized_conv(how.of(x.values, weights.values), x, weights,
                        typed_bias(bias, DType::int32), to);
}

Translation import_conv_integer(NodeReader& node) {
  return [how = read_convolution(node)](const Exprs& in) {
    return convolve(how, per_tensor({in[0], {}, in[2]}), checked_bytes({in[1], {}, in[3]}));
  };
}

Translation import_qlinear_conv(NodeReader& node) {
  return [how = read_convolution(node)](const Exprs& in) {
    return requantized(per_tensor({in[0], in[1], in[2]}), checked_bytes({in[3], in[4], in[5]}),
                       as_scalar(in[6], "y_scale"), as_scalar(in[7], "y_zero_point"),
                       [&](const Quantized& x, const Quantized& weights, const Narrowing& to) {
                         return convolve(how, x, weights, in[8], to);
                       });
  };
}

// ---- ONNX Runtime's operators. A quantized input is three: values, a scale and a zero point.

Expr dequantized_input(const Exprs& in, std::size_t first) {
  return dequantize({in[first], as_scalar(in[first + 1], "the scale"),
                     as_scalar(in[first + 2], "the zero point")});
}

// With the scale at input `first`, and the zero point after it.
Expr quantized_output(const Expr& y, DType to, const Exprs& in, std::size_t first) {
  return quantize(y, as_scalar(in[first], "the scale"), as_scalar(in[first + 1], "the zero point"),
                  to);
}

template <Fn kFunction>
Translation import_qlinear_unary(NodeReader& node) {
  const float alpha = kFunction == Fn::LeakyRelu ? node.real("alpha", 0.01F) : 0;
  return [=](const Exprs& in) {
    return quantized_output(unary(kFunction, dequantized_input(in, 0), alpha), in[0].dtype(), in,
                            3);
  };
}

template <Fn kFunction>
Translation import_qlinear_binary(NodeReader&) {
  return [](const Exprs& in) {
    const Expr y = binary(kFunction, dequantized_input(in, 0), dequantized_input(in, 3));
    return quantized_output(y, in[0].dtype(), in, 6);
  };
}

Translation import_qlinear_pool(NodeReader& node) {
  const bool channels_last = node.flag("channels_last");
  std::optional<Pooling> how;
  if (node.op_type() == "QLinearAveragePool")
    how = read_pooling(node, node.flag("count_include_pad"));
  return [=](const Exprs& in) {
    const Expr x = move_axis(dequantized_input(in, 0), channels_last ? -1 : 1, 1);
    const Expr y = how ? pool(x, Fn::Mean, *how) : global_pool(x, Fn::Mean);
    return quantized_output(channels_last ? move_axis(y, 1, -1) : y, in[0].dtype(), in, 3);
  };
}

Translation import_qlinear_softmax(NodeReader& node) {
  const bool flattens = node.integer("opset") < 13;
  const std::int64_t axis = node.integer("axis", flattens ? 1 : -1);
  return [=](const Exprs& in) {
    const Expr x = dequantized_input(in, 0);
    const Expr y = flattens ? along_merged_axes(x, axis, softmax) : softmax(x, axis);
    return quantized_output(y, in[0].dtype(), in, 3);
  };
}

Translation import_qlinear_where(NodeReader&) {
  return [](const Exprs& in) {
    return quantized_output(select(in[0], dequantized_input(in, 1), dequantized_input(in, 4)),
                            in[1].dtype(), in, 7);
  };
}

Translation import_qlinear_concat(NodeReader& node) {
  const std::int64_t axis = node.integer("axis");
  if (node.input_count() % 3 != 2)
    invalid("it needs 2 inputs and 3 for each part, but has {}", node.input_count());
  return [=](const Exprs& in) {
    Exprs parts;
    for (std::size_t first = 2; first < in.size(); first += 3) {
      parts.push_back(quantized_output(dequantized_input(in, first), in[2].dtype(), in, 0));
    }
    return concat(parts, axis);
  };
}

constexpr Operator kQuantizationOperators[] = {
    {"ConvInteger", 10, {2, 4}, 1, import_conv_integer},
    {"DequantizeLinear", 10, {2, 3}, 1, import_dequantize},
    {"DynamicQuantizeLinear", 11, {1, 1}, 3, import_dynamic_quantize},
    {"MatMulInteger", 10, {2, 4}, 1, import_matmul_integer},
    {"QLinearConv", 10, {8, 9}, 1, import_qlinear_conv},
    {"QLinearMatMul", 10, {8, 8}, 1, import_qlinear_matmul, "8-bit integers only"},
    {"QuantizeLinear", 10, {2, 3}, 1, import_quantize},
    {"com.microsoft.DequantizeLinear", 1, {2, 3}, 1, import_dequantize},
    {"com.microsoft.DynamicQuantizeMatMul", 1, {3, 5}, 1, import_dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 1, {4, 7}, 1, import_matmul_integer_to_float},
    {"com.microsoft.QGemm", 1, {6, 9}, 1, import_qgemm},
    {"com.microsoft.QLinearAdd", 1, {2, 8}, 1, import_qlinear_binary<Fn::Sum>},
    {"com.microsoft.QLinearAveragePool", 1, {2, 5}, 1, import_qlinear_pool},
    {"com.microsoft.QLinearConcat", 1, {5, kVariadic}, 1, import_qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, {5, 5}, 1, import_qlinear_pool},
    {"com.microsoft.QLinearLeakyRelu", 1, {2, 5}, 1, import_qlinear_unary<Fn::LeakyRelu>},
    {"com.microsoft.QLinearMul", 1, {2, 8}, 1, import_qlinear_binary<Fn::Prod>},
    {"com.microsoft.QLinearSigmoid", 1, {2, 5}, 1, import_qlinear_unary<Fn::Sigmoid>},
    {"com.microsoft.QLinearSoftmax", 1, {2, 5}, 1, import_qlinear_softmax},
    {"com.microsoft.QLinearWhere", 1, {9, 9}, 1, import_qlinear_where},
    {"com.microsoft.QuantizeLinear", 1, {2, 3}, 1, import_quantize},
};

}  // namespace

OperatorTable quantization_operators() { return kQuantizationOperators; }

}  // namespace nnc::importer
