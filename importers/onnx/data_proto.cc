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

NamedData parse_maps(std::string_view bytes, const Declaration& declaration, const Limits& limits) {
  onnx::SequenceProto proto;
  importer::parse_message({bytes}, proto, "an ONNX sequence of maps");
  if (proto.elem_type() != onnx::SequenceProto::MAP) invalid("expected a sequence of maps");
  importer::ExternalFiles none;
  TensorReader reader(limits, none);
  std::vector<double> rows;
  for (const onnx::MapProto& map : proto.map_values()) {
    std::vector<std::string> names(map.string_keys().begin(), map.string_keys().end());
    for (const std::int64_t key : map.keys()) names.push_back(std::to_string(key));
    const std::vector<Tensor> values = read(map.values(), reader).tensors;
    std::map<std::string, double> row;
    for (std::size_t i = 0; i < names.size() && i < values.size(); ++i) {
      if (values[i].size() == 1) row[names[i]] = values[i].to_doubles()[0];
    }
    for (const std::string& key : declaration.key_texts()) {
      if (!row.contains(key)) invalid("a map has no number for the key {}", quote(key));
      rows.push_back(row[key]);
    }
  }
  return {proto.name(),
          Tensor::from_doubles(DType::float32, {proto.map_values_size(), declaration.keys->size()},
                               rows)};
}

struct Maps {
  const Tensor& rows;
  const Tensor& keys;
};

void write(const Maps& maps, onnx::SequenceProto& proto) {
  onnx::MapProto keyed;
  keyed.set_key_type(importer::dtype_code(maps.keys.dtype()));
  if (maps.keys.dtype() == DType::string) {
    for (const std::string& key : maps.keys.to_strings()) keyed.add_string_keys(key);
  } else {
    for (const std::int64_t key : maps.keys.to_integers()) keyed.add_keys(key);
  }
  keyed.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
  proto.set_elem_type(onnx::SequenceProto::MAP);
  for (std::int64_t i = 0; const double value : maps.rows.to_doubles()) {
    if (i++ % maps.keys.size() == 0) *proto.add_map_values() = keyed;
    onnx::SequenceProto& values = *proto.mutable_map_values()->rbegin()->mutable_values();
    importer::write_tensor(Tensor::scalar(DType::float32, value), *values.add_tensor_values());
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
std::string serialize_as(const auto& data, const std::string& name) {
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
  if (declaration.keys) return parse_maps(bytes, declaration, limits);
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
  if (declaration.keys) {
    return serialize_as<onnx::SequenceProto>(Maps{data.tensor(), *declaration.keys},
                                             declaration.name);
  }
  if (declaration.optional || data.structure == Structure::none) {
    return serialize_as<onnx::OptionalProto>(data, declaration.name);
  }
  if (data.structure == Structure::sequence) {
    return serialize_as<onnx::SequenceProto>(data, declaration.name);
  }
  return serialize_as<onnx::TensorProto>(data, declaration.name);
}

}  // namespace nnc
