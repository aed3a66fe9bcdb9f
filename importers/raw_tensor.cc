#include "importers/raw_tensor.h"

#include <algorithm>

#include "importers/kept_file.h"

namespace nnc::importer {
namespace {

constexpr std::size_t kSmallestKeptTensor = 32 << 10;

void unpack(std::string_view bytes, Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  const int per_byte = 8 / bits;
  const int sign = category(tensor.dtype()) == Category::signed_integer ? 1 << (bits - 1) : 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const int field = (bytes[i / per_byte] >> (i % per_byte * bits)) & ((1 << bits) - 1);
    tensor.data()[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
}

}  // namespace

Tensor raw_tensor(DType dtype, const Extents& extents, const FileContents& stored) {
  const std::string_view bytes = stored.bytes;
  const bool is_packed = bit_width(dtype) < 8, is_boolean = dtype == DType::boolean;
  if (!is_packed && !is_boolean) {
    if (stored.kept && bytes.size() >= kSmallestKeptTensor) {
      return stored.kept->keep(dtype, extents, static_cast<std::int64_t>(stored.offset));
    }
    const bool is_aligned =
        reinterpret_cast<std::uintptr_t>(bytes.data()) % element_size(dtype) == 0;
    if (stored.owner && !stored.is_mapped && is_aligned && !bytes.empty()) {
      return Tensor::borrow(dtype, extents, bytes.data(), stored.owner);
    }
  }
  Tensor tensor(dtype, extents);
  if (is_boolean) {
    std::ranges::transform(bytes, tensor.as<bool>().begin(), [](char byte) { return byte != 0; });
  } else if (is_packed) {
    unpack(bytes, tensor);
  } else {
    std::ranges::copy(bytes, reinterpret_cast<char*>(tensor.data()));
  }
  stored.release(bytes);
  return tensor;
}

}  // namespace nnc::importer
