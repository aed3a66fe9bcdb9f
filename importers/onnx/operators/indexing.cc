// Operators that read, write or select elements by index, by position or by value.
#include "core/ops/indexing.h"

#include "core/ops/selection.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

template <Expr (*kRecipe)(const Expr&, const Expr&, std::int64_t)>
Translation import_gather(NodeReader& node) {
  return call(kRecipe, node.integer("axis", 0));
}

Translation import_gather_nd(NodeReader& node) {
  return call(gather_nd, node.integer("batch_dims", 0));
}

Fn read_reduction(NodeReader& node) {
  return node.choice<Fn>("reduction", {{"none", Fn::Identity},
                                       {"add", Fn::Sum},
                                       {"mul", Fn::Prod},
                                       {"max", Fn::Max},
                                       {"min", Fn::Min},
                                       {"mean", Fn::Mean}});
}

Translation import_scatter_elements(NodeReader& node) {
  return call(scatter_elements, node.integer("axis", 0), read_reduction(node));
}

Translation import_scatter_nd(NodeReader& node) { return call(scatter_nd, read_reduction(node)); }

Translation import_tensor_scatter(NodeReader& node) {
  return call(update_rows, node.integer("axis", -2),
              node.choice<bool>("mode", {{"linear", false}, {"circular", true}}));
}

Translation import_one_hot(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const bool from_end = node.opset() >= 11;
  return [=](Builder& builder, const Exprs& in) {
    const Dim depth = single_dim(cast(in[1], DType::int64), "depth");
    builder.require_equal(in[2].size(), 2, "the size of `values`");
    const Expr values = reshape(in[2], {2});
    return one_hot(in[0], element(values, 0, 1), element(values, 0, 0), depth, axis, from_end);
  };
}

Translation import_trilu(NodeReader& node) { return call(triangle, node.flag("upper", true)); }

Translation import_compress(NodeReader& node) {
  return call(compress, node.find<std::int64_t>("axis"));
}

Translation import_unique(NodeReader& node) {
  return call(unique, node.find<std::int64_t>("axis"), node.flag("sorted", true));
}

Translation import_non_max_suppression(NodeReader& node) {
  return call(non_max_suppression, node.flag("center_point_box"));
}

constexpr Operator kIndexingOperators[] = {
    {"Compress", 9, {2, 2}, 1, import_compress},
    {"Gather", 1, {2, 2}, 1, import_gather<gather>},
    {"GatherElements", 11, {2, 2}, 1, import_gather<gather_elements>},
    {"GatherND", 11, {2, 2}, 1, import_gather_nd},
    {"NonMaxSuppression", 10, {2, 5}, 1, import_non_max_suppression},
    {"NonZero", 9, {1, 1}, 1, import_call<non_zero>},
    {"OneHot", 9, {3, 3}, 1, import_one_hot},
    {"Scatter", 9, {3, 3}, 1, import_scatter_elements},
    {"ScatterElements", 11, {3, 3}, 1, import_scatter_elements},
    {"ScatterND", 11, {3, 3}, 1, import_scatter_nd},
    {"TensorScatter", 24, {2, 3}, 1, import_tensor_scatter},
    {"Trilu", 14, {1, 2}, 1, import_trilu},
    {"Unique", 11, {1, 1}, 4, import_unique, "not of strings in generated code"},
};

}  // namespace

OperatorTable indexing_operators() { return kIndexingOperators; }

}  // namespace nnc::importer
