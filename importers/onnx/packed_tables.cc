#include "importers/onnx/packed_tables.h"

#include <algorithm>

namespace nnc::importer {
namespace {

bool has_rows_of_nibbles(const onnx::TensorProto& tensor) {
  const int type = tensor.data_type();
  return (type == onnx::TensorProto::INT4 || type == onnx::TensorProto::UINT4) &&
         tensor.dims_size() == 2 && tensor.dims(1) % 2 == 0;
}

bool takes_quantized_rows(const onnx::NodeProto& node) {
  const auto is_along_rows = [](const onnx::AttributeProto& attribute) {
    if (attribute.name() == "gather_axis") return attribute.i() == 0;
    return attribute.name() != "quantize_axis" || attribute.i() == 1 || attribute.i() == -1;
  };
  return node.domain() == "com.microsoft" && node.op_type() == "GatherBlockQuantized" &&
         std::ranges::all_of(node.attribute(), is_along_rows);
}

}  // namespace

PackedTables find_packed_tables(const onnx::GraphProto& graph, const Names& inputs,
                                CaptureFinder& finder) {
  PackedTables tables;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    tables.erase(tensor.name());  // the last of that name counts
    if (has_rows_of_nibbles(tensor)) tables[tensor.name()] = &tensor;
  }
  if (tables.empty()) return tables;
  for (const auto& sparse : graph.sparse_initializer()) tables.erase(sparse.values().name());
  for (const std::string& name : inputs) tables.erase(name);
  for (const auto& output : graph.output()) tables.erase(output.name());
  for (const onnx::NodeProto& node : graph.node()) {
    const Names read = finder.dependencies_of(node);
    for (std::size_t i = takes_quantized_rows(node) ? 1 : 0; i < read.size(); ++i) {
      tables.erase(read[i]);
    }
  }
  return tables;
}

}  // namespace nnc::importer
