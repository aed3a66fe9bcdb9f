#include "importers/tflite/file.h"

#include <algorithm>
#include <cstring>

#include "core/ops/sparse.h"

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

template <class List>
Extents values_of(const List* list) {
  return list ? integers(list->values()) : Extents();
}

std::vector<ops::SparseLevel> sparse_levels(File& file,
                                            const schema::SparsityParameters& sparsity) {
  const auto list = [](schema::SparseIndexVector type, const void* table) {
    using enum schema::SparseIndexVector;
    if (type == Int32Vector) return values_of(static_cast<const schema::Int32Vector*>(table));
    if (type == Uint16Vector) return values_of(static_cast<const schema::Uint16Vector*>(table));
    return values_of(type == Uint8Vector ? static_cast<const schema::Uint8Vector*>(table)
                                         : nullptr);
  };
  std::vector<ops::SparseLevel> levels;
  for (const std::int64_t axis : file.list(sparsity.traversal_order())) {
    if (levels.size() == 2 * kMostAxes) invalid("it has too many sparse levels");
    const auto& level = entry(sparsity.dim_metadata(), std::ssize(levels), "sparse level");
    levels.push_back({axis, level.format() == schema::DimensionType::DENSE, level.dense_size(),
                      list(level.array_segments_type(), level.array_segments()),
                      list(level.array_indices_type(), level.array_indices())});
    file.charge(levels.back().starts.size() + levels.back().positions.size());
  }
  return levels;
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

ops::Scales scales_of(const schema::Tensor& tensor) {
  const DType dtype = element_type(tensor.type());
  const schema::QuantizationParameters* given = tensor.quantization();
  if (given && given->details_type() != 0)
    unsupported("only scales by tensor or by axis are supported");
  if (!given || count(given->scale()) == 0) return {};
  // Nothing says that the 64-bit numbers are aligned.
  Extents zeros(std::max<std::size_t>(count(given->zero_point()), 1));
  if (given->zero_point())
    std::memcpy(zeros.data(), given->zero_point()->Data(),
                count(given->zero_point()) * sizeof zeros[0]);
  if (zeros.size() == 1) zeros = Extents(count(given->scale()), zeros[0]);
  ops::Scales result{
      {given->scale()->begin(), given->scale()->end()}, zeros, given->quantized_dimension()};
  result.check(dtype);
  return result;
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

const void* File::options(const schema::Operator& op, schema::BuiltinOptions type,
                          const flatbuffers::TypeTable* fields) {
  alignas(4) static constexpr std::uint8_t kEmpty[] = {4, 0, 4, 0,
                                                       4, 0, 0, 0};  // a vtable, and its table
  const auto* table = static_cast<const flatbuffers::Table*>(op.builtin_options());
  if (!table || op.builtin_options_type() == schema::BuiltinOptions::NONE) return kEmpty + 4;
  if (auto checks = verifier(); !table->VerifyTableStart(checks))
    invalid("its options are damaged");
  const bool is_read = op.builtin_options_type() == type;
  const std::size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable());
  charge(end);
  for (std::size_t at = flatbuffers::FieldIndexToOffset(is_read ? fields->num_elems : 0); at < end;
       at += 2) {
    if (table->CheckField(at)) unsupported("it sets an option that nnc does not know");
  }
  return is_read ? op.builtin_options() : kEmpty + 4;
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
  if (std::ssize(bytes) < size) return {dtype, Extents{0}};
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
    if (stored.size() == size) return stored.reshaped(extents).twin();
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
  return ops::densify(stored, extents, sparse_levels(*this, *tensor.sparsity()),
                      list(tensor.sparsity()->block_map()));
}

std::string File::charged(std::string text) {
  charge(text.size());
  return text;
}

Extents File::list(const flatbuffers::Vector<int>* numbers) {
  charge(sizeof(int) * count(numbers));
  return integers(numbers);
}

void File::charge(std::size_t bytes) {
  constexpr std::size_t kMostRepeats = 16, kAllowance = 16 << 20;
  charged_ += bytes;
  if (charged_ > kMostRepeats * bytes_.size() + kAllowance) {
    invalid("the file's {} bytes stand for far more, by repeating their parts", bytes_.size());
  }
}

}  // namespace nnc::tflite
