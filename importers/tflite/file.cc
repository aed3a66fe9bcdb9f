#include "importers/tflite/file.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace nnc::tflite {
namespace {

using schema::TensorType;

constexpr std::size_t kMostAxes = 64;

constexpr std::pair<TensorType, DType> kElementTypes[] = {
    {TensorType::FLOAT32, DType::float32},   {TensorType::FLOAT16, DType::float16},
    {TensorType::FLOAT64, DType::float64},   {TensorType::BFLOAT16, DType::bfloat16},
    {TensorType::COMPLEX64, DType::float32}, {TensorType::BOOL, DType::boolean},
    {TensorType::INT2, DType::int8},         {TensorType::INT4, DType::int8},
    {TensorType::INT8, DType::int8},         {TensorType::UINT8, DType::uint8},
    {TensorType::INT16, DType::int16},       {TensorType::UINT16, DType::uint16},
    {TensorType::INT32, DType::int32},       {TensorType::UINT32, DType::uint32},
    {TensorType::INT64, DType::int64},       {TensorType::UINT64, DType::uint64},
};

int elements_per_byte(TensorType type) {
  return type == TensorType::INT2 ? 4 : type == TensorType::INT4 ? 2 : 1;
}

// The low bits of a byte come first.
Tensor unpacked(std::string_view bytes, int per_byte) {
  const int bits = 8 / per_byte;
  Tensor tensor(DType::int8, {std::ssize(bytes) * per_byte});
  for (int i = 0; std::int8_t & element : tensor.as<std::int8_t>()) {
    const auto raised =
        static_cast<std::int8_t>(bytes[i / per_byte] << (8 - bits * (i % per_byte + 1)));
    element = static_cast<std::int8_t>(raised >> (8 - bits));
    ++i;
  }
  return tensor;
}

Extents sparse_list(schema::SparseIndexVector type, const void* list) {
  using enum schema::SparseIndexVector;
  if (!list) return {};
  if (type == Int32Vector) return integers(static_cast<const schema::Int32Vector*>(list)->values());
  if (type == Uint16Vector)
    return integers(static_cast<const schema::Uint16Vector*>(list)->values());
  if (type == Uint8Vector) return integers(static_cast<const schema::Uint8Vector*>(list)->values());
  return {};
}

// A sparse tensor is a tree with a level for each axis, and then one for each axis of its blocks. A
// level lists all positions, or some for each node above it. Gives the places of the leaves.
Extents sparse_places(const schema::SparsityParameters& sparsity, Extents extents,
                      std::int64_t leaves) {
  const Extents order = integers(sparsity.traversal_order()),
                blocked = integers(sparsity.block_map());
  const auto level = [&](std::int64_t i) -> auto& {
    return entry(sparsity.dim_metadata(), i, "sparse level");
  };
  const int rank = static_cast<int>(extents.size());
  ops::expect_count(order.size(), rank + blocked.size(), "the order of the sparse levels");
  const Extents axes =
      ops::normalize_axes(order, static_cast<int>(std::min(order.size(), 2 * kMostAxes)));
  Extents strides(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * extents[axis];
  for (const std::int64_t axis : ops::normalize_axes(blocked, rank)) {
    const std::int64_t size =
        level(std::ranges::find(axes, std::ssize(extents)) - axes.begin()).dense_size();
    if (size < 1 || extents[axis] % size != 0)
      invalid("blocks of {} do not fit axis {}", size, axis);
    extents.push_back(size);
    strides.push_back(strides[axis]);
    extents[axis] /= size;
    strides[axis] *= size;
  }

  Extents places{0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool is_dense = level(i).format() == schema::DimensionType::DENSE;
    const Extents starts = sparse_list(level(i).array_segments_type(), level(i).array_segments());
    const Extents listed = sparse_list(level(i).array_indices_type(), level(i).array_indices());
    const std::int64_t extent = extents[axes[i]];
    if (is_dense ? std::ssize(places) * extent > std::max<std::int64_t>(leaves, 1 << 24)
                 : starts.size() != places.size() + 1 || !std::ranges::is_sorted(starts) ||
                       starts[0] != 0 || starts.back() != std::ssize(listed)) {
      invalid("sparse level {} does not fit the tensor's data", i);
    }
    Extents below;
    for (std::size_t node = 0; node < places.size(); ++node) {
      for (std::int64_t k = is_dense ? 0 : starts[node]; k < (is_dense ? extent : starts[node + 1]);
           ++k) {
        const std::int64_t position = is_dense ? k : listed[k];
        if (position < 0 || position >= extent)
          invalid("the sparse index {} is out of range", position);
        below.push_back(places[node] + position * strides[axes[i]]);
      }
    }
    places = std::move(below);
  }
  ops::expect_count(leaves, places.size(), "the sparse data");
  return places;
}

}  // namespace

DType element_type(TensorType type) {
  const auto found = std::ranges::find(kElementTypes, type, &std::pair<TensorType, DType>::first);
  if (found != std::end(kElementTypes)) return found->second;
  const std::string name = schema::EnumNameTensorType(type);
  unsupported("tensors of type {} are not supported",
              name.empty() ? std::to_string(static_cast<int>(type)) : name);
}

Type declared_type(const schema::Tensor& tensor) {
  if (count(tensor.shape()) > kMostAxes) {
    unsupported("a tensor has {} dimensions, and the most is {}", count(tensor.shape()), kMostAxes);
  }
  Shape shape = to_shape(integers(tensor.shape()));
  if (std::ranges::any_of(shape, [](const Dim& dim) { return dim.value() < 0; })) {
    invalid("the shape {} has a negative dimension", shape);
  }
  if (is_complex(tensor)) shape.emplace_back(2);
  return {element_type(tensor.type()), shape};
}

Scales scales_of(const schema::Tensor& tensor) {
  const schema::QuantizationParameters* given = tensor.quantization();
  if (given && given->details_type() != 0)
    unsupported("only scales by tensor or by axis are supported");
  if (!given || count(given->scale()) == 0) return {};
  Scales result{{given->scale()->begin(), given->scale()->end()}, {}, given->quantized_dimension()};
  // Nothing says that the 64-bit numbers are aligned.
  result.zeros.resize(count(given->zero_point()));
  if (!result.zeros.empty()) {
    std::memcpy(result.zeros.data(), given->zero_point()->Data(),
                result.zeros.size() * sizeof(std::int64_t));
  }
  if (result.zeros.size() <= 1)
    result.zeros.resize(result.scales.size(),
                        result.zeros.empty() ? 0 : std::int64_t{result.zeros[0]});
  ops::expect_count(result.zeros.size(), result.scales.size(), "the zero points");
  const DType dtype = element_type(tensor.type());
  const Range range = range_of(is_integer(dtype) && bit_width(dtype) <= 32 ? dtype : DType::int32);
  for (std::size_t i = 0; i < result.scales.size(); ++i) {
    if (std::isfinite(result.scales[i]) && result.scales[i] >= 0 && range.contains(result.zeros[i]))
      continue;
    invalid("{} has the scale {} and the zero point {}", quote(text(tensor.name())),
            result.scales[i], result.zeros[i]);
  }
  return result;
}

bool is_quantized(const schema::Tensor& tensor) {
  const DType dtype = element_type(tensor.type());
  if (!is_byte(dtype) && dtype != DType::int16) return false;
  return std::ranges::any_of(scales_of(tensor).scales, [](double scale) { return scale > 0; });
}

ops::Coding coding_of(const schema::Tensor& tensor) {
  const auto [scales, zeros, axis] = scales_of(tensor);
  const DType dtype = element_type(tensor.type());
  if (scales.size() != 1 || scales[0] == 0 || !is_integer(dtype) || bit_width(dtype) > 32) {
    unsupported("{} must be integers with one positive scale, but is {} with {} scales",
                quote(text(tensor.name())), dtype, scales.size());
  }
  return {dtype, static_cast<float>(scales[0]), zeros[0]};
}

// The copy is aligned, and does not change between the verifier and its readers.
File::File(std::string_view bytes, const Limits& limits)
    : bytes_(DType::uint8, {std::ssize(bytes)}), limits_(limits) {
  std::memcpy(bytes_.data(), bytes.data(), bytes.size());
  if (auto checks = verifier(); !schema::VerifyModelBuffer(checks)) {
    invalid("this TFLite model is damaged, or cut short at {} bytes", bytes.size());
  }
}

flatbuffers::Verifier File::verifier() const {
  constexpr int kDeepest = 16;
  const auto size = static_cast<flatbuffers::uoffset_t>(
      std::min<std::int64_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  return {bytes_.as<std::uint8_t>().data(), size, kDeepest, /*_max_tables=*/size};
}

bool File::sets_fields_from(const void* table, std::size_t first) {
  const auto& fields = *static_cast<const flatbuffers::Table*>(table);
  if (auto checks = verifier(); !fields.VerifyTableStart(checks))
    invalid("its options are damaged");
  const std::size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(fields.GetVTable());
  charge(end);
  for (std::size_t at = flatbuffers::FieldIndexToOffset(first); at < end;
       at += sizeof(flatbuffers::voffset_t)) {
    if (fields.CheckField(static_cast<flatbuffers::voffset_t>(at))) return true;
  }
  return false;
}

std::string_view File::buffer(std::int64_t index) const {
  if (index == 0 && count(model().buffers()) == 0) return {};
  const schema::Buffer& found = entry(model().buffers(), index, "buffer");
  if (count(found.data()) > 0)
    return {reinterpret_cast<const char*>(found.data()->data()), found.data()->size()};
  // An offset of 1 only holds the field's place.
  if (found.offset() <= 1) return {};
  const std::string_view all(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
  if (found.offset() > all.size() || found.size() > all.size() - found.offset()) {
    invalid("buffer {} ends past the file's {} bytes, so that may be cut short", index, all.size());
  }
  return all.substr(found.offset(), found.size());
}

// As one axis. Tensors that share a buffer share these.
Tensor File::stored_elements(const schema::Tensor& tensor) {
  const std::string_view bytes = buffer(tensor.buffer());
  const DType dtype = element_type(tensor.type());
  const std::int64_t size = element_size(dtype), per_byte = elements_per_byte(tensor.type());
  Tensor& elements = elements_[{bytes.data(), tensor.type()}];
  if (elements.size() == std::ssize(bytes) * per_byte / size) return elements;
  charge(bytes.size());
  if (per_byte > 1) return elements = unpacked(bytes, static_cast<int>(per_byte));
  const Extents extents{std::ssize(bytes) / size};
  if (dtype != DType::boolean && reinterpret_cast<std::uintptr_t>(bytes.data()) % size == 0) {
    return elements =
               Tensor::borrow(dtype, extents, bytes.data(), std::make_shared<Tensor>(bytes_));
  }
  elements = Tensor(dtype, extents);
  std::memcpy(elements.data(), bytes.data(), elements.byte_size());
  if (dtype == DType::boolean) {
    for (std::uint8_t& byte : elements.as<std::uint8_t>()) byte = byte != 0;
  }
  return elements;
}

std::optional<Tensor> File::constant(const schema::Tensor& tensor) {
  if (tensor.external_buffer() != 0) unsupported("weights in another file are not supported");
  const auto [dtype, shape] = declared_type(tensor);
  const Extents extents = to_extents(shape);
  const std::int64_t size = product(extents);
  if (size == 0) return Tensor(dtype, extents);
  if (!tensor.sparsity() && buffer(tensor.buffer()).empty()) return std::nullopt;
  const Tensor stored = stored_elements(tensor);
  if (!tensor.sparsity()) {
    if (stored.size() == size) return stored.reshaped(extents);
    if (stored.size() > size)
      return Tensor::borrow(dtype, extents, stored.data(), std::make_shared<Tensor>(stored));
    invalid("it is {}, but its buffer holds {} elements", Type{dtype, shape}, stored.size());
  }

  const std::int64_t width = element_size(dtype);
  if (size > limits_.max_memory / width) {
    over_limit("{} is past the limit of {} bytes; raise it with --max-memory", Type{dtype, shape},
               limits_.max_memory);
  }
  charge(std::max(stored.byte_size(), size * width / 64));
  const Extents places = sparse_places(*tensor.sparsity(), extents, stored.size());
  Tensor dense(dtype, extents);
  for (std::int64_t i = 0; i < stored.size(); ++i) {
    std::memcpy(dense.data() + places[i] * width, stored.data() + i * width, width);
  }
  return dense;
}

void File::charge(std::size_t bytes) {
  constexpr std::size_t kMostRepeats = 16, kAllowance = 16 << 20;
  charged_ += bytes;
  if (charged_ > kMostRepeats * bytes_.size() + kAllowance) {
    invalid("the file's {} bytes stand for far more, by repeating their parts", bytes_.size());
  }
}

}  // namespace nnc::tflite
