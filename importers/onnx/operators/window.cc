// Convolutions, pools and their relatives.
#include "core/ops/sampling.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

WindowSpec read_window(NodeReader& node) {
  using enum Padding;
  WindowSpec window{node.integers("kernel_shape"), node.integers("strides"),
                    node.integers("dilations"), node.integers("pads")};
  window.padding = node.choice<Padding>("auto_pad", {{"NOTSET", given},
                                                     {"VALID", valid},
                                                     {"SAME_UPPER", same_upper},
                                                     {"SAME_LOWER", same_lower},
                                                     {"", given}});
  window.check();
  return window;
}

Translation import_conv(NodeReader& node) { return call(convolution, read_convolution(node)); }

Translation import_conv_transpose(NodeReader& node) {
  return call(transposed_convolution, read_convolution(node), node.integers("output_padding"),
              to_shape(node.integers("output_shape")));
}

Translation import_deform_conv(NodeReader& node) {
  return call(deformable_convolution, read_convolution(node),
              positive(node.integer("offset_group", 1), "offset_group"));
}

Translation import_max_pool(NodeReader& node) {
  const bool column_major = node.flag("storage_order");
  if (node.has_output(1)) return call(max_pool_with_positions, read_pooling(node), column_major);
  return call(pool, Fn::Max, read_pooling(node));
}

Translation import_average_pool(NodeReader& node) {
  return call(pool, Fn::Mean, read_pooling(node, node.flag("count_include_pad")));
}

Translation import_lp_pool(NodeReader& node) {
  return call(lp_pool, positive(node.integer("p", 2), "p"), read_pooling(node));
}

Translation import_global_lp_pool(NodeReader& node) {
  return call(lp_pool, positive(node.integer("p", 2), "p"), std::nullopt);
}

Translation import_max_unpool(NodeReader& node) { return call(max_unpool, read_window(node)); }

Translation import_col2im(NodeReader& node) {
  return [window = read_window(node)](Builder& builder, const Exprs& in) {
    return columns_to_image(in[0], builder.dims(in[1]), builder.decide_integers(in[2]), window);
  };
}

constexpr Operator kWindowOperators[] = {
    {"AveragePool", 1, {1, 1}, 1, import_average_pool},
    {"Col2Im", 18, {3, 3}, 1, import_col2im},
    {"Conv", 1, {2, 3}, 1, import_conv},
    {"ConvTranspose", 1, {2, 3}, 1, import_conv_transpose},
    {"DeformConv", 19, {3, 5}, 1, import_deform_conv},
    {"GlobalAveragePool", 1, {1, 1}, 1, import_call<global_pool, Fn::Mean>},
    {"GlobalLpPool", 2, {1, 1}, 1, import_global_lp_pool},
    {"GlobalMaxPool", 1, {1, 1}, 1, import_call<global_pool, Fn::Max>},
    {"LpPool", 2, {1, 1}, 1, import_lp_pool},
    {"MaxPool", 1, {1, 1}, 2, import_max_pool},
    {"MaxUnpool", 9, {2, 3}, 1, import_max_unpool},
};

}  // namespace

Convolution read_convolution(NodeReader& node) {
  return {read_window(node), positive(node.integer("group", 1), "group")};
}

Pooling read_pooling(NodeReader& node, bool count_pads) {
  Pooling pooling{read_window(node), node.flag("ceil_mode"), count_pads};
  if (pooling.window.kernel.empty()) invalid("attribute 'kernel_shape' is missing");
  return pooling;
}

OperatorTable window_operators() { return kWindowOperators; }

}  // namespace nnc::importer
