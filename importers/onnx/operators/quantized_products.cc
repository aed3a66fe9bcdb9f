// Matrix products and convolutions of 8-bit tensors.
#include "core/builder/quantized.h"
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/window.h"

namespace nnc::importer {
namespace {

Quantized checked(const Quantized& x) {
  const DType dtype = x.values.dtype();
  if (!is_byte(dtype)) unsupported("a quantized operand must be int8 or uint8, but is {}", dtype);
  if (x.zero && x.zero.dtype() != dtype)
    invalid("a zero point must be {}, but is {}", dtype, x.zero.dtype());
  if (x.scale) expect_float(x.scale, "a scale");
  return x;
}

// On the left of a product, a vector of parameters runs along the rows.
Quantized left_operand(Quantized a) {
  for (Expr* parameter : {&a.scale, &a.zero}) {
    if (!*parameter || parameter->rank() != 1) continue;
    *parameter =
        reshape(*parameter, parameter->size() == 1 ? Shape{} : Shape{parameter->size(), 1});
  }
  return checked(a);
}

Quantized per_tensor(Quantized x) {
  if (x.scale) x.scale = as_scalar(x.scale, "the input's scale");
  if (x.zero) x.zero = as_scalar(x.zero, "the input's zero point");
  return checked(x);
}

Expr typed_bias(const Expr& bias, DType dtype) {
  if (bias && bias.dtype() != dtype) invalid("the bias must be {}, but is {}", dtype, bias.dtype());
  return bias;
}

// Computes a product in steps of the output's scale, so that it is multiplied once, and rounds it.
Expr requantized(Quantized a, Quantized b, const Expr& scale, const Expr& zero,
                 const std::function<Expr(const Quantized&, const Quantized&)>& product) {
  // The product of two usual scales underflows in float16.
  b.scale = widened(a.scale) * widened(b.scale) / widened(scale);
  a.scale = scalar_like(b.scale, 1);
  const Expr steps = product(a, b);
  const DType to = zero ? zero.dtype() : a.values.dtype();
  if (!is_byte(to)) unsupported("a quantized result must be int8 or uint8, but is {}", to);
  return quantize(steps, scalar_like(steps, 1), zero, to);
}

Translation import_matmul_integer(NodeReader&) {
  return [](const Exprs& in) {
    return quantized_matmul(left_operand({in[0], {}, in[2]}), checked({in[1], {}, in[3]}));
  };
}

Translation import_qlinear_matmul(NodeReader&) {
  return [](const Exprs& in) {
    const Quantized y = left_operand({in[7], in[6], in[7]});
    return requantized(
        left_operand({in[0], in[1], in[2]}), checked({in[3], in[4], in[5]}), y.scale, y.zero,
        [](const Quantized& a, const Quantized& b) { return quantized_matmul(a, b); });
  };
}

Translation import_matmul_integer_to_float(NodeReader&) {
  return [](const Exprs& in) {
    const Expr bias = in[6] ? cast(typed_bias(in[6], in[2].dtype()), DType::float32) : Expr();
    return cast(
        quantized_matmul(left_operand({in[0], in[2], in[4]}), checked({in[1], in[3], in[5]}), bias),
        in[2].dtype());
  };
}

Translation import_dynamic_quantize_matmul(NodeReader&) {
  return [](const Exprs& in) {
    if (in[0].dtype() != DType::float32) invalid("A must be float32, but is {}", in[0].dtype());
    return quantized_matmul(quantize_dynamically(in[0]), checked({in[1], in[2], in[3]}),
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
    const Quantized b = checked({transposes_b ? transpose(in[3], {1, 0}) : in[3], in[4], in[5]});
    const auto product = [&](const Quantized& left, const Quantized& right) {
      return quantized_matmul(left, right, typed_bias(in[6], DType::int32));
    };
    return in[7] ? requantized(a, b, as_scalar(in[7], "y_scale"), in[8], product) : product(a, b);
  };
}

class ConvAttributes {
 public:
  explicit ConvAttributes(NodeReader& node)
      : window_(node), groups_(positive(node.integer("group", 1), "group")) {}

  Expr convolve(const Quantized& x, const Quantized& weights, const Expr& bias = {}) const {
    const Shape spatial = spatial_dims(x.values);
    expect_rank(weights.values, x.values.rank(), "the weights");
    const Conv op{window_.over(spatial, to_extents(spatial_dims(weights.values))), groups_};
    return quantized_conv(op, x, weights, typed_bias(bias, DType::int32));
  }

 private:
  WindowAttributes window_;
  std::int64_t groups_;
};

Translation import_conv_integer(NodeReader& node) {
  return [conv = ConvAttributes(node)](const Exprs& in) {
    return conv.convolve(per_tensor({in[0], {}, in[2]}), checked({in[1], {}, in[3]}));
  };
}

Translation import_qlinear_conv(NodeReader& node) {
  return [conv = ConvAttributes(node)](const Exprs& in) {
    return requantized(per_tensor({in[0], in[1], in[2]}), checked({in[3], in[4], in[5]}),
                       as_scalar(in[6], "y_scale"), as_scalar(in[7], "y_zero_point"),
                       [&](const Quantized& x, const Quantized& weights) {
                         return conv.convolve(x, weights, in[8]);
                       });
  };
}

constexpr Operator kQuantizedProductOperators[] = {
    {"ConvInteger", 10, {2, 4}, 1, import_conv_integer},
    {"MatMulInteger", 10, {2, 4}, 1, import_matmul_integer},
    {"QLinearConv", 10, {8, 9}, 1, import_qlinear_conv},
    {"QLinearMatMul", 10, {8, 8}, 1, import_qlinear_matmul, "8-bit integers only"},
    {"com.microsoft.DynamicQuantizeMatMul", 1, {3, 5}, 1, import_dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 1, {4, 7}, 1, import_matmul_integer_to_float},
    {"com.microsoft.QGemm", 1, {6, 9}, 1, import_qgemm},
};

}  // namespace

OperatorTable quantized_products_operators() { return kQuantizedProductOperators; }

}  // namespace nnc::importer
