// NumPy's .npy files: versions 1 to 3, in either byte order and either memory order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/tensor.h"

namespace nnc {

// How NumPy holds strings: all of one length, filled up with NULs.
struct NpyStrings {
  bool is_unicode = true;   // its type U, which is UTF-32, or else S, which is bytes
  std::int64_t length = 1;  // in those units

  // The one that holds all of these. An error if none does.
  static NpyStrings that_hold(const StringTable& table);

  std::int64_t element_size() const { return is_unicode ? 4 * length : length; }
  std::string header(const Extents& extents) const;
  std::string encode(std::string_view text) const;
  std::string decode(std::string_view element, bool big_endian) const;
};

struct NpyHeader {
  DType dtype = DType::float32;
  Extents extents{};
  bool big_endian = false;
  bool column_major = false;
  std::int64_t size = 0;  // of the header itself
  std::optional<NpyStrings> strings{};

  // An error unless a file of this many bytes holds exactly the elements.
  void expect_file_size(std::int64_t bytes) const;
  // Turns numbers as the file holds them into numbers as a Tensor does.
  void decode(std::byte* elements, std::int64_t count) const;
};

// `bytes` is the file, or a start of it that holds the header.
NpyHeader parse_npy_header(std::string_view bytes);
Tensor parse_npy(std::string_view bytes);

// The tensor in a type that NumPy has, which holds the same values.
Tensor widen_for_npy(const Tensor& tensor);
// For numbers of a type that NumPy has.
std::string npy_header(DType dtype, const Extents& extents);
std::string to_npy(const Tensor& tensor);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()),
          static_cast<std::size_t>(tensor.byte_size())};
}

}  // namespace nnc
