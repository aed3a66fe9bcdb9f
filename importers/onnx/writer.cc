// Writes a model again, with other values for some of its weights.
#include <set>

#include "importers/onnx/importer.h"
#include "importers/onnx/tensor_proto.h"

namespace nnc::importer {
namespace {

using onnx::AttributeProto;

bool is_constant_node(const onnx::NodeProto& node) {
  return node.op_type() == "Constant" && (node.domain().empty() || node.domain() == "ai.onnx") &&
         node.output_size() == 1 && node.attribute_size() == 1;
}

void overwrite(onnx::TensorProto& proto, const Tensor& tensor) {
  onnx::TensorProto fresh;
  if (proto.has_name()) fresh.set_name(proto.name());
  if (proto.has_doc_string()) fresh.set_doc_string(proto.doc_string());
  *fresh.mutable_metadata_props() = proto.metadata_props();
  write_tensor(tensor, fresh);
  proto = std::move(fresh);
}

class WeightWriter {
 public:
  explicit WeightWriter(ExternalFiles& beside) : tensors_({}, beside) {}

  // A graph's own weight hides any of that name further in, as it does for --wrt.
  void rewrite(onnx::GraphProto& graph, Weights weights) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      if (weights.contains(tensor.name())) {
        overwrite(tensor, take(weights, tensor.name(), type_of(tensors_.read(tensor))));
      }
      embed(tensor);
    }
    auto& sparse = *graph.mutable_sparse_initializer();
    for (auto tensor = sparse.begin(); tensor != sparse.end();) {
      const std::string name = tensor->values().name();
      if (!weights.contains(name)) {
        embed(*tensor++);
        continue;
      }
      onnx::TensorProto& dense = *graph.add_initializer();
      dense.set_name(name);
      overwrite(dense, take(weights, name, type_of(tensors_.read(*tensor))));
      tensor = sparse.erase(tensor);
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      if (!is_constant_node(node) || !weights.contains(node.output(0))) continue;
      AttributeProto& value = *node.mutable_attribute(0);
      const Tensor tensor = take(weights, node.output(0), stored_type(value));
      value.Clear();
      value.set_name("value");
      value.set_type(AttributeProto::TENSOR);
      write_tensor(tensor, *value.mutable_t());
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) rewrite(node, weights);
  }

  void rewrite(onnx::NodeProto& node, const Weights& weights) {
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) embed(*attribute.mutable_t());
      if (attribute.has_sparse_tensor()) embed(*attribute.mutable_sparse_tensor());
      if (attribute.has_g()) rewrite(*attribute.mutable_g(), weights);
    }
  }

  bool has_written(const std::string& name) const { return written_.contains(name); }

 private:
  Tensor take(Weights& weights, const std::string& name, const Type& stored) {
    Tensor tensor = weights.extract(name).mapped();
    if (type_of(tensor) != stored) {
      invalid("the weight {} is {}, but was given as {}", quote(name), stored, type_of(tensor));
    }
    written_.insert(name);
    return tensor;
  }

  Type stored_type(const AttributeProto& value) {
    switch (value.type()) {
      case AttributeProto::FLOAT: return {DType::float32, {}};
      case AttributeProto::FLOATS: return {DType::float32, {value.floats_size()}};
      case AttributeProto::INT: return {DType::int64, {}};
      case AttributeProto::INTS: return {DType::int64, {value.ints_size()}};
      case AttributeProto::SPARSE_TENSOR: return type_of(tensors_.read(value.sparse_tensor()));
      default: return type_of(tensors_.read(value.t()));
    }
  }

  // One file can be replaced in one step, and needs nothing beside it.
  void embed(onnx::TensorProto& tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
      overwrite(tensor, tensors_.read(tensor));
    }
  }
  void embed(onnx::SparseTensorProto& tensor) {
    embed(*tensor.mutable_values());
    embed(*tensor.mutable_indices());
  }

  TensorReader tensors_;
  std::set<std::string> written_;
};

}  // namespace

std::string rewrite_onnx(const FileContents& file, ExternalFiles& beside, const Weights& weights) {
  onnx::ModelProto proto;
  parse_message(file, proto, "an ONNX model");
  if (!proto.has_graph()) refuse_message(file.bytes, "an ONNX model");
  WeightWriter writer(beside);
  writer.rewrite(*proto.mutable_graph(), weights);
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) writer.rewrite(node, {});
  }
  for (const auto& [name, tensor] : weights) {
    if (!writer.has_written(name)) invalid("there is no weight {}", quote(name));
  }
  if (proto.ByteSizeLong() >= kLongestMessage) {
    over_limit("with its external data it is larger than 2 GiB, the most that one file holds");
  }
  return proto.SerializeAsString();
}

}  // namespace nnc::importer
