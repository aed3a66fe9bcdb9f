// Convolutions, plain and transposed.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/window.h"

namespace nnc::importer {
namespace {

Extents kernel_of(const Expr& weights, const Expr& x) {
  expect_rank(weights, x.rank(), "the weights");
  return to_extents(subshape(weights.shape(), 2, weights.rank()));
}

Translation import_conv(NodeReader& node) {
  const WindowAttributes attributes(node);
  const std::int64_t groups = positive(node.integer("group", 1), "group");
  return [=](Builder& builder, const Exprs& in) {
    const Shape spatial = spatial_dims(in[0]);
    return builder.emit(Conv{attributes.over(spatial, kernel_of(in[1], in[0])), groups}, in);
  };
}

Translation import_conv_transpose(NodeReader& node) {
  const WindowAttributes attributes(node);
  const std::int64_t groups = positive(node.integer("group", 1), "group");
  const Extents output_padding = node.integers("output_padding");
  const Extents output_shape = node.integers("output_shape");
  return [=](Builder& builder, const Exprs& in) {
    const Shape spatial = spatial_dims(in[0]);
    const Window window =
        attributes.transposed_over(spatial, kernel_of(in[1], in[0]), output_padding, output_shape);
    return builder.emit(Conv{.window = window, .groups = groups, .transposed = true}, in);
  };
}

constexpr Operator kConvolutionOperators[] = {
    {"Conv", 1, {2, 3}, 1, import_conv},
    {"ConvTranspose", 1, {2, 3}, 1, import_conv_transpose},
};

}  // namespace

OperatorTable convolution_operators() { return kConvolutionOperators; }

}  // namespace nnc::importer
