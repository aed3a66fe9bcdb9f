#include "importers/onnx/data_proto.h"

#include <onnx/onnx-data.pb.h>

#include "importers/onnx/tensor_proto.h"

namespace nnc {
namespace {

using importer::TensorReader;

Data read(const onnx::TensorProto& proto, TensorReader& reader) { return reader.read(proto); }

Data read(const onnx::SequenceProto& proto, TensorReader& reader) {
  if (proto.elem_type() > onnx::SequenceProto::TENSOR) {
    unsupported("only sequences of tensors are supported");
  }
  std::vector<Tensor> elements;
  for (const auto& element : proto.tensor_values()) elements.push_back(reader.read(element));
  return Data::sequence(std::move(elements));
}

Data read(const onnx::OptionalProto& proto, TensorReader& reader) {
  if (proto.has_tensor_value()) return read(proto.tensor_value(), reader);
  if (proto.has_sequence_value()) return read(proto.sequence_value(), reader);
  if (proto.has_map_value() || proto.has_optional_value() || proto.has_sparse_tensor_value()) {
    unsupported("only optional tensors and sequences are supported");
  }
  return {};
}

void write(const Data& data, onnx::TensorProto& proto) {
  importer::write_tensor(data.tensor(), proto);
}

void write(const Data& data, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& element : data.tensors) write(element, *proto.add_tensor_values());
}

void write(const Data& data, onnx::OptionalProto& proto) {
  if (data.structure == Structure::tensor) {
    proto.set_elem_type(onnx::OptionalProto::TENSOR);
    write(data, *proto.mutable_tensor_value());
  } else if (data.structure == Structure::sequence) {
    proto.set_elem_type(onnx::OptionalProto::SEQUENCE);
    write(data, *proto.mutable_sequence_value());
  }
}

template <class Proto>
NamedData parse_as(std::string_view bytes, std::string_view what, const Limits& limits) {
  Proto proto;
  importer::parse_message({bytes}, proto, what);
  importer::ExternalFiles none;
  TensorReader reader(limits, none);
  return {proto.name(), read(proto, reader)};
}

template <class Proto>
std::string serialize_as(const Data& data, const std::string& name) {
  Proto proto;
  proto.set_name(name);
  write(data, proto);
  if (proto.ByteSizeLong() >= importer::kLongestMessage) {
    unsupported("{} does not fit in the 2 GiB of a .pb file", quote(name));
  }
  return proto.SerializeAsString();
}

}  // namespace

NamedData parse_onnx_data(std::string_view bytes, const Declaration& declaration,
                          const Limits& limits) {
  if (declaration.optional) return parse_as<onnx::OptionalProto>(bytes, "an ONNX optional", limits);
  if (declaration.structure == Structure::sequence) {
    return parse_as<onnx::SequenceProto>(bytes, "an ONNX sequence", limits);
  }
  if (bytes.empty()) invalid("the file is empty");
  return parse_as<onnx::TensorProto>(bytes, "an ONNX tensor", limits);
}

NamedData read_onnx_data(const std::string& path, const Declaration& declaration,
                         const Limits& limits) {
  return about(printable(path), [&] {
    return parse_onnx_data(importer::map_file(path).bytes, declaration, limits);
  });
}

std::string serialize_onnx_data(const Data& data, const Declaration& declaration) {
  if (declaration.optional || data.structure == Structure::none) {
    return serialize_as<onnx::OptionalProto>(data, declaration.name);
  }
  if (data.structure == Structure::sequence) {
    return serialize_as<onnx::SequenceProto>(data, declaration.name);
  }
  return serialize_as<onnx::TensorProto>(data, declaration.name);
}

}  // namespace nnc
