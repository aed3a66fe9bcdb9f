// A constant that a file holds as its bare elements.
#pragma once

#include <cstring>

#include "importers/files.h"
#include "runtime/tensor.h"

namespace nnc::importer {

// In place where the bytes already are the elements. The first of two in a byte is its low half.
inline Tensor raw_tensor(DType dtype, std::int64_t count, const FileContents& stored) {
  const char* bytes = stored.bytes.data();
  const bool is_packed = bit_width(dtype) == 4, is_boolean = dtype == DType::boolean;
  if (!is_packed && !is_boolean &&
      reinterpret_cast<std::uintptr_t>(bytes) % element_size(dtype) == 0) {
    return Tensor::borrow(dtype, {count}, bytes, stored.owner);
  }
  Tensor tensor(dtype, {count});
  if (!is_packed && !is_boolean) std::memcpy(tensor.data(), bytes, stored.bytes.size());
  const int sign = dtype == DType::int4 ? 8 : 0;
  for (std::int64_t i = 0; is_packed && i < count; ++i)
    tensor.data()[i] = static_cast<std::byte>((((bytes[i / 2] >> (i % 2 * 4)) & 15) ^ sign) - sign);
  for (std::int64_t i = 0; is_boolean && i < count; ++i) tensor.as<bool>()[i] = bytes[i] != 0;
  return tensor;
}

}  // namespace nnc::importer
