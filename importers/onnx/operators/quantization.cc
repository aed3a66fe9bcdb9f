// Quantizing and dequantizing, and the operators that do so around a float operator.
#include "core/builder/quantized.h"
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// Which elements share a scale and zero point: all, those at a position on an axis, or a block.
class Granularity {
 public:
  explicit Granularity(NodeReader& node)
      : axis_(node.integer("axis", 1)), block_size_(node.integer("block_size", 0)) {
    if (block_size_ < 0) invalid("block_size must not be negative, but is {}", block_size_);
  }

  // Applies `convert` to x and parameters that broadcast to it.
  Expr apply(const Exprs& in, const std::function<Expr(const Quantized&)>& convert) const {
    const Quantized x{in[0], in[1], in[2]};
    expect_float(x.scale, "the scale");
    if (x.scale.size() == 1)
      return convert(
          {x.values, reshape(x.scale, {}), x.zero ? as_scalar(x.zero, "the zero point") : Expr()});
    const int axis = x.values.axis(axis_);
    const Dim& length = x.values.dim(axis);
    if (block_size_ == 0) {
      Shape along(x.values.rank() - axis, 1);
      along[0] = length;
      return convert({x.values, arranged(x.scale, {length}, along, "the scale"),
                      arranged(x.zero, {length}, along, "the zero point")});
    }

    // Blocks get an axis of their own, once the last is filled up.
    Shape blocks = x.values.shape();
    blocks[axis] = ceil_div(length, block_size_);
    Shape split = blocks;
    split.insert(split.begin() + axis + 1, 1);
    const Expr scale = arranged(x.scale, blocks, split, "the scale");
    const Expr zero = arranged(x.zero, blocks, split, "the zero point");
    split[axis + 1] = block_size_;
    Shape filling(blocks.size(), 0);
    filling[axis] = blocks[axis] * block_size_ - length;
    const Expr filled = pad(x.values, Shape(blocks.size(), 0), filling);
    return slice(reshape(convert({reshape(filled, split), scale, zero}), filled.shape()), axis, 0,
                 length);
  }

 private:
  static Expr arranged(const Expr& parameter, const Shape& expected, const Shape& wanted,
                       std::string_view what) {
    if (!parameter) return {};
    expect_rank(parameter, static_cast<int>(expected.size()), what);
    for (int axis = 0; axis < parameter.rank(); ++axis) {
      parameter.builder().require_equal(parameter.dim(axis), expected[axis],
                                        fmt::format("dimension {} of {}", axis, what));
    }
    return reshape(parameter, wanted);
  }

  std::int64_t axis_;
  std::int64_t block_size_;
};

bool is_quantized_type(DType dtype) {
  return dtype != DType::boolean && bit_width(dtype) <= (is_float(dtype) ? 8 : 16);
}

Translation import_quantize(NodeReader& node) {
  const Granularity granularity(node);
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
    return granularity.apply(in, [&](const Quantized& x) {
      const DType scale_type = x.scale.dtype();
      const DType dividing =
          precision.value_or(scale_type == DType::float8e8m0 ? DType::float32 : scale_type);
      return quantize(cast(x.values, dividing), cast(x.scale, dividing), x.zero, to, saturate);
    });
  };
}

Translation import_dequantize(NodeReader& node) {
  const Granularity granularity(node);
  const std::optional<DType> output_dtype = node.dtype("output_dtype");
  return [=](const Exprs& in) {
    const DType from = in[0].dtype();
    if (from != DType::int32 && !is_quantized_type(from))
      invalid("{} is not a quantized type", from);
    if (in[2] && in[2].dtype() != from)
      invalid("the zero point must be {}, but is {}", from, in[2].dtype());
    return cast(granularity.apply(in, dequantize), output_dtype.value_or(in[1].dtype()));
  };
}

Translation import_dynamic_quantize(NodeReader&) {
  return [](const Exprs& in) {
    if (in[0].dtype() != DType::float32) invalid("x must be float32, but is {}", in[0].dtype());
    const auto [values, scale, zero] = quantize_dynamically(in[0]);
    return Exprs{values, scale, zero};
  };
}

// ---- ONNX Runtime's operators. A quantized input is three: values, a scale and a zero point.

Expr optional_scalar(const Expr& zero) { return zero ? as_scalar(zero, "the zero point") : Expr(); }

Expr dequantized_input(const Exprs& in, std::size_t first) {
  return dequantize(
      {in[first], as_scalar(in[first + 1], "the scale"), optional_scalar(in[first + 2])});
}

// With the scale at input `first`, and the zero point after it.
Expr quantized_output(const Expr& y, DType to, const Exprs& in, std::size_t first) {
  return quantize(y, as_scalar(in[first], "the scale"), optional_scalar(in[first + 1]), to);
}

// The operator that a QLinear one is named after.
Expansion import_wrapped(NodeReader& node) {
  return import_as(std::string_view(node.op_type()).substr(std::string_view("QLinear").size()),
                   node);
}

Translation import_qlinear_unary(NodeReader& node) {
  return [inner = import_wrapped(node)](Builder& builder, const Exprs& in) {
    return quantized_output(inner(builder, {dequantized_input(in, 0)})[0], in[0].dtype(), in, 3);
  };
}

Translation import_qlinear_binary(NodeReader& node) {
  return [inner = import_wrapped(node)](Builder& builder, const Exprs& in) {
    const Expr y = inner(builder, {dequantized_input(in, 0), dequantized_input(in, 3)})[0];
    return quantized_output(y, in[0].dtype(), in, 6);
  };
}

Translation import_qlinear_pool(NodeReader& node) {
  const bool channels_last = node.flag("channels_last");
  return [=, inner = import_wrapped(node)](Builder& builder, const Exprs& in) {
    const Expr x = dequantized_input(in, 0);
    const Expr y = inner(builder, {channels_last ? move_axis(x, -1, 1) : x})[0];
    return quantized_output(channels_last ? move_axis(y, 1, -1) : y, in[0].dtype(), in, 3);
  };
}

Translation import_qlinear_softmax(NodeReader& node) {
  const bool flattens = node.integer("opset") < 13;
  const std::int64_t given_axis = node.integer("axis", flattens ? 1 : -1);
  return [=](Builder& builder, const Exprs& in) {
    const Expr x = dequantized_input(in, 0);
    const int axis = x.axis(given_axis);
    const Shape rows =
        joined(subshape(x.shape(), 0, axis), {product(subshape(x.shape(), axis, x.rank()))});
    const Expr y = builder.emit(Softmax{axis}, {flattens ? reshape(x, rows) : x});
    return quantized_output(reshape(y, x.shape()), in[0].dtype(), in, 3);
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
    {"DequantizeLinear", 10, {2, 3}, 1, import_dequantize},
    {"DynamicQuantizeLinear", 11, {1, 1}, 3, import_dynamic_quantize},
    {"QuantizeLinear", 10, {2, 3}, 1, import_quantize},
    {"com.microsoft.DequantizeLinear", 1, {2, 3}, 1, import_dequantize},
    {"com.microsoft.QLinearAdd", 1, {2, 8}, 1, import_qlinear_binary},
    {"com.microsoft.QLinearAveragePool", 1, {2, 5}, 1, import_qlinear_pool},
    {"com.microsoft.QLinearConcat", 1, {5, kVariadic}, 1, import_qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, {5, 5}, 1, import_qlinear_pool},
    {"com.microsoft.QLinearLeakyRelu", 1, {2, 5}, 1, import_qlinear_unary},
    {"com.microsoft.QLinearMul", 1, {2, 8}, 1, import_qlinear_binary},
    {"com.microsoft.QLinearSigmoid", 1, {2, 5}, 1, import_qlinear_unary},
    {"com.microsoft.QLinearSoftmax", 1, {2, 5}, 1, import_qlinear_softmax},
    {"com.microsoft.QLinearWhere", 1, {9, 9}, 1, import_qlinear_where},
    {"com.microsoft.QuantizeLinear", 1, {2, 3}, 1, import_quantize},
};

}  // namespace

OperatorTable quantization_operators() { return kQuantizationOperators; }

}  // namespace nnc::importer
