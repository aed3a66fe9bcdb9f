// Operators that make a tensor from attributes or from a few scalars.
#include "core/ops/movement.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Tensor float_tensor(const Floats& values, Extents extents) {
  return Tensor::from_doubles(DType::float32, std::move(extents),
                              std::vector<double>(values.begin(), values.end()));
}

Tensor constant_value(NodeReader& node) {
  if (auto value = node.find<Tensor>("value")) return *value;
  if (auto value = node.find<Tensor>("sparse_value")) return *value;
  if (auto value = node.find<float>("value_float")) return float_tensor({*value}, {});
  if (auto list = node.find<Floats>("value_floats"))
    return float_tensor(*list, {std::ssize(*list)});
  if (auto value = node.find<std::int64_t>("value_int")) {
    return Tensor::from_integers(DType::int64, {}, Extents{*value});
  }
  if (auto list = node.find<Extents>("value_ints")) {
    return Tensor::from_integers(DType::int64, {std::ssize(*list)}, *list);
  }
  if (auto value = node.find<std::string>("value_string"))
    return Tensor::from_strings({}, {*value});
  if (auto list = node.find<Strings>("value_strings")) {
    return Tensor::from_strings({std::ssize(*list)}, *list);
  }
  invalid("attribute 'value' is missing");
}

Translation import_constant(NodeReader& node) { return Translation(constant_value(node)); }

Translation import_constant_of_shape(NodeReader& node) {
  const Tensor value = node.find<Tensor>("value").value_or(Tensor::scalar(DType::float32, 0));
  expect_count(value.size(), 1, "attribute 'value'");
  return [=](Builder& builder, const Exprs& in) {
    return expand(builder.constant(value.reshaped({})), dim_list(in[0], "the shape"));
  };
}

Translation import_eye_like(NodeReader& node) {
  const std::optional<DType> dtype = node.dtype("dtype");
  const std::int64_t diagonal = node.integer("k", 0);
  return [=](Builder& builder, const Exprs& in) {
    expect_rank(in[0], 2, "the input");
    const Expr offsets = builder.iota(in[0].dim(1)) - iota_along(builder, in[0].dim(0), 0, 2);
    return cast(binary(Fn::Equal, offsets, builder.dim_scalar(diagonal)),
                dtype.value_or(in[0].dtype()));
  };
}

Translation import_range(NodeReader& node) {
  node.ignore("stash_type");  // narrow floats are always computed in float32
  return call(range);
}

constexpr Operator kConstantOperators[] = {
    {"Constant", 1, {0, 0}, 1, import_constant},
    {"ConstantOfShape", 9, {1, 1}, 1, import_constant_of_shape},
    {"EyeLike", 9, {1, 1}, 1, import_eye_like},
    {"Range", 11, {3, 3}, 1, import_range},
};

}  // namespace

OperatorTable constant_operators() { return kConstantOperators; }

}  // namespace nnc::importer
