// NumPy's .npy files: versions 1 to 3, in either byte order and either memory order.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/tensor.h"

namespace nnc {

struct NpyHeader {
  DType dtype = DType::float32;
  Extents extents{};
  bool big_endian = false;
  bool column_major = false;
  std::int64_t size = 0;  // of the header itself

  // An error unless a file of this many bytes holds exactly the elements.
  void expect_file_size(std::int64_t bytes) const;
  // Turns elements as the file holds them into elements as a Tensor does.
  void decode(std::byte* elements, std::int64_t count) const;
};

// `bytes` is the file, or a start of it that holds the header.
NpyHeader parse_npy_header(std::string_view bytes);
Tensor parse_npy(std::string_view bytes);

// The tensor in a type that NumPy has, which holds the same values.
Tensor widen_for_npy(const Tensor& tensor);
// Its length depends only on the rank, so a file can grow and have its header rewritten.
std::string npy_header(DType dtype, const Extents& extents);
std::string to_npy(const Tensor& tensor);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()),
          static_cast<std::size_t>(tensor.byte_size())};
}

}  // namespace nnc
