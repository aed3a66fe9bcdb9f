#include "importers/onnx/tensor_proto.h"

#include <google/protobuf/io/coded_stream.h>

#include <bit>
#include <charconv>
#include <cstring>

#include "importers/onnx/model_parser.h"
#include "importers/onnx/node_reader.h"
#include "importers/raw_tensor.h"

namespace nnc::importer {
namespace {

using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian elements");

constexpr int kByteBits = 8;

struct TypeCode {
  int code;
  DType dtype;
};

constexpr TypeCode kTypeCodes[] = {
    {TensorProto::FLOAT, DType::float32},
    {TensorProto::DOUBLE, DType::float64},
    {TensorProto::INT8, DType::int8},
    {TensorProto::INT16, DType::int16},
    {TensorProto::INT32, DType::int32},
    {TensorProto::INT64, DType::int64},
    {TensorProto::UINT8, DType::uint8},
    {TensorProto::UINT16, DType::uint16},
    {TensorProto::UINT32, DType::uint32},
    {TensorProto::UINT64, DType::uint64},
    {TensorProto::BOOL, DType::boolean},
    {TensorProto::FLOAT16, DType::float16},
    {TensorProto::BFLOAT16, DType::bfloat16},
    {TensorProto::FLOAT8E4M3FN, DType::float8e4m3fn},
    {TensorProto::FLOAT8E4M3FNUZ, DType::float8e4m3fnuz},
    {TensorProto::FLOAT8E5M2, DType::float8e5m2},
    {TensorProto::FLOAT8E5M2FNUZ, DType::float8e5m2fnuz},
    {TensorProto::FLOAT8E8M0, DType::float8e8m0},
    {TensorProto::FLOAT4E2M1, DType::float4e2m1},
    {TensorProto::INT4, DType::int4},
    {TensorProto::UINT4, DType::uint4},
    {TensorProto::INT2, DType::int2},
    {TensorProto::UINT2, DType::uint2},
    {TensorProto::STRING, DType::string},
};

bool is_packed(DType dtype) { return bit_width(dtype) < kByteBits; }

std::size_t stored_bytes(DType dtype, std::int64_t count) {
  if (!is_packed(dtype)) return count * element_size(dtype);
  const int per_byte = kByteBits / bit_width(dtype);
  return count / per_byte + (count % per_byte != 0 ? 1 : 0);
}

void expect_stored_size(std::size_t found, DType dtype, const Extents& extents) {
  const std::size_t needed = stored_bytes(dtype, product(extents));
  if (found == needed) return;
  invalid("{}{} needs {} bytes of data, but has {}", dtype, to_string(extents), needed, found);
}

// The first element of a byte is in its low bits.
std::string pack(const Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  const int per_byte = kByteBits / bits;
  std::string bytes(stored_bytes(tensor.dtype(), tensor.size()), 0);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const int field = std::to_integer<int>(tensor.data()[i]) & ((1 << bits) - 1);
    bytes[i / per_byte] = static_cast<char>(bytes[i / per_byte] | field << (i % per_byte * bits));
  }
  return bytes;
}

Tensor from_stored(const FileContents& stored, DType dtype, const Extents& extents) {
  expect_stored_size(stored.bytes.size(), dtype, extents);
  return raw_tensor(dtype, extents, stored);
}

// The low `width` bytes of each value.
template <class T>
std::string narrowed(const google::protobuf::RepeatedField<T>& values, std::size_t width) {
  std::string bytes(values.size() * width, 0);
  for (int i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);
  return bytes;
}

// The typed field of a tensor, as `raw_data` would hold it.
std::string typed_bytes(const TensorProto& proto, DType dtype) {
  const std::size_t width = element_size(dtype);
  switch (dtype) {
    case DType::float64: return narrowed(proto.double_data(), width);
    case DType::int64: return narrowed(proto.int64_data(), width);
    case DType::uint32:
    case DType::uint64: return narrowed(proto.uint64_data(), width);
    default: return narrowed(proto.int32_data(), width);
  }
}

std::size_t parse_size(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    invalid("the {} of its external data must be a number, not {}", entry.key(), quote(text));
  }
  return value;
}

Shape to_shape(const onnx::TensorShapeProto& proto) {
  Shape shape;
  for (const auto& dim : proto.dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.emplace_back(dim.dim_value());
      continue;
    }
    // Exporters write these for "unknown", and do not mean that all such dimensions are equal.
    const std::string& symbol = dim.dim_param();
    const bool named = !symbol.empty() && symbol != "?" && symbol != "None" && symbol != "-1";
    shape.emplace_back(Symbol{named ? symbol : ""});
  }
  return shape;
}

}  // namespace

DType to_dtype(std::int64_t code) {
  for (const TypeCode& row : kTypeCodes) {
    if (row.code == code) return row.dtype;
  }
  if (code == TensorProto::COMPLEX64 || code == TensorProto::COMPLEX128) {
    unsupported("complex tensors are not supported");
  }
  if (code == TensorProto::FLOAT6E2M3 || code == TensorProto::FLOAT6E3M2) {
    unsupported("6-bit floats are not supported");
  }
  if (code == TensorProto::UNDEFINED) invalid("the element type is missing");
  unsupported("element type number {} is unknown", code);
}

int dtype_code(DType dtype) {
  for (const TypeCode& row : kTypeCodes) {
    if (row.dtype == dtype) return row.code;
  }
  internal_error("ONNX has no number for {}", dtype);
}

std::int64_t TensorReader::checked_size(DType dtype, const Extents& extents) const {
  std::int64_t bytes = element_size(dtype);
  for (const std::int64_t extent : extents) {
    if (extent < 0) invalid("its shape {} has a negative dimension", to_string(extents));
    // Strides are computed for empty tensors too, so a zero does not excuse the others.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      invalid("the size of its shape {} overflows", to_string(extents));
    }
  }
  const std::int64_t count = product(extents);
  if (count > 0 && bytes > max_bytes_) {
    over_limit("{}{} takes {} bytes, more than {}; raise the limit with --max-memory", dtype,
               to_string(extents), bytes, max_bytes_);
  }
  return count;
}

Tensor TensorReader::read(const TensorProto& proto) {
  DType dtype = to_dtype(proto.data_type());
  Extents extents(proto.dims().begin(), proto.dims().end());
  if (kept_packed_.erase(&proto) > 0) {
    extents.back() /= kByteBits / bit_width(dtype);
    dtype = DType::uint8;
  }
  checked_size(dtype, extents);
  if (proto.has_segment()) unsupported("tensors in segments are not supported");
  if (dtype == DType::string) {
    return Tensor::from_strings(extents, {proto.string_data().begin(), proto.string_data().end()});
  }
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, dtype, extents);
  if (const auto stored = left_in_file(proto, model_)) return from_stored(*stored, dtype, extents);
  if (!proto.raw_data().empty()) return from_stored({proto.raw_data()}, dtype, extents);
  if (dtype == DType::float32) {
    const auto& values = proto.float_data();
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    return from_stored({{bytes, values.size() * sizeof(float)}}, dtype, extents);
  }
  return from_stored({typed_bytes(proto, dtype)}, dtype, extents);
}

Tensor TensorReader::read_external(const TensorProto& proto, DType dtype, const Extents& extents) {
  std::string location;
  std::size_t offset = 0;
  const std::size_t length = stored_bytes(dtype, product(extents));
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_size(entry);
    // Some exporters write a length of 0 for "as long as the tensor".
    if (entry.key() == "length" && parse_size(entry) != 0) {
      expect_stored_size(parse_size(entry), dtype, extents);
    }
  }
  if (length == 0) return {dtype, extents};

  return about("external data " + quote(location), [&] {
    const FileContents& file = files_.open(location);
    if (file.bytes.starts_with("version https://git-lfs")) {
      invalid("it is {}", foreign_format(file.bytes).value_or(""));
    }
    if (offset > file.bytes.size() || length > file.bytes.size() - offset) {
      invalid("{} bytes are needed at offset {}, but the file has {}", length, offset,
              file.bytes.size());
    }
    return from_stored(file.part(offset, length), dtype, extents);
  });
}

Tensor TensorReader::read(const onnx::SparseTensorProto& proto) {
  const Tensor values = read(proto.values());
  const Tensor indices = read(proto.indices());
  const Extents extents(proto.dims().begin(), proto.dims().end());
  const std::int64_t count = checked_size(values.dtype(), extents);

  // Each value has either one coordinate for each axis, or one position in the flattened tensor.
  const Extents bounds = indices.extents().size() == 2 ? extents : Extents{count};
  if (!is_integer(indices.dtype()) || indices.size() != values.size() * std::ssize(bounds)) {
    invalid("sparse indices {} do not fit values {}", to_string(indices), to_string(values));
  }
  Tensor dense(values.dtype(), extents);
  dense.set_strings(values.strings());
  const std::int64_t width = element_size(values.dtype());
  const Extents coordinates = indices.to_integers();
  auto coordinate = coordinates.begin();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t position = 0;
    for (const std::int64_t bound : bounds) {
      if (*coordinate < 0 || *coordinate >= bound) {
        invalid("sparse index {} is outside shape {}", *coordinate, to_string(extents));
      }
      position = position * bound + *coordinate++;
    }
    std::memcpy(dense.data() + position * width, values.data() + i * width, width);
  }
  return dense;
}

void write_tensor(const Tensor& tensor, TensorProto& proto) {
  proto.set_data_type(dtype_code(tensor.dtype()));
  for (const std::int64_t extent : tensor.extents()) proto.add_dims(extent);
  if (tensor.dtype() == DType::string) {
    for (std::string& text : tensor.to_strings()) proto.add_string_data(std::move(text));
  } else if (is_packed(tensor.dtype())) {
    proto.set_raw_data(pack(tensor));
  } else if (tensor.size() > 0) {
    proto.set_raw_data(tensor.loaded().data(), tensor.byte_size());
  }
}

Declaration to_declaration(const std::string& name, const onnx::TypeProto& type) {
  Declaration declaration{.name = name, .optional = type.has_optional_type()};
  const onnx::TypeProto* inner = declaration.optional ? &type.optional_type().elem_type() : &type;
  if (inner->has_sequence_type()) {
    declaration.structure = Structure::sequence;
    inner = &inner->sequence_type().elem_type();
  }
  if (inner->value_case() == onnx::TypeProto::VALUE_NOT_SET) invalid("its type is missing");
  if (!inner->has_tensor_type()) {
    unsupported("maps, sparse tensors and nested sequences are not supported");
  }
  declaration.dtype = to_dtype(inner->tensor_type().elem_type());
  if (inner->tensor_type().has_shape()) {
    declaration.shape = to_shape(inner->tensor_type().shape());
  }
  return declaration;
}

void refuse_message(std::string_view bytes, std::string_view what) {
  if (const auto format = foreign_format(bytes)) invalid("this is {}, not {}", *format, what);
  if (bytes.size() >= kLongestMessage) {
    invalid("this is not {}: Protobuf holds at most 2 GiB, and it has {} bytes", what,
            bytes.size());
  }
  invalid("this is not {}, or it is truncated or damaged", what);
}

void parse_message(const FileContents& file, google::protobuf::MessageLite& message,
                   std::string_view what) {
  if (file.bytes.size() >= kLongestMessage) refuse_message(file.bytes, what);
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(file.bytes.data()),
      static_cast<int>(file.bytes.size()));
  stream.SetRecursionLimit(kDeepestMessage);
  if (!message.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    refuse_message(file.bytes, what);
  }
}

}  // namespace nnc::importer
