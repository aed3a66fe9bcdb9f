// Element types. In memory every element takes at least a byte: the 4- and 2-bit types are held one
// to a byte (integers sign- or zero-extended), and only files pack them. A string is held as its
// number in a StringTable.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/error.h"

// Name, category, bits, and the C++ type that stores an element.
#define NNC_DTYPES(X)                            \
  X(float32, real, 32, float)                    \
  X(float64, real, 64, double)                   \
  X(int8, signed_integer, 8, std::int8_t)        \
  X(int16, signed_integer, 16, std::int16_t)     \
  X(int32, signed_integer, 32, std::int32_t)     \
  X(int64, signed_integer, 64, std::int64_t)     \
  X(uint8, unsigned_integer, 8, std::uint8_t)    \
  X(uint16, unsigned_integer, 16, std::uint16_t) \
  X(uint32, unsigned_integer, 32, std::uint32_t) \
  X(uint64, unsigned_integer, 64, std::uint64_t) \
  X(boolean, boolean, 8, bool)                   \
  X(float16, real, 16, std::uint16_t)            \
  X(bfloat16, real, 16, std::uint16_t)           \
  X(float8e4m3fn, real, 8, std::uint8_t)         \
  X(float8e4m3fnuz, real, 8, std::uint8_t)       \
  X(float8e5m2, real, 8, std::uint8_t)           \
  X(float8e5m2fnuz, real, 8, std::uint8_t)       \
  X(float8e8m0, real, 8, std::uint8_t)           \
  X(float4e2m1, real, 4, std::uint8_t)           \
  X(int4, signed_integer, 4, std::int8_t)        \
  X(uint4, unsigned_integer, 4, std::uint8_t)    \
  X(int2, signed_integer, 2, std::int8_t)        \
  X(uint2, unsigned_integer, 2, std::uint8_t)    \
  X(string, text, 32, std::int32_t)

namespace nnc {

enum class DType : std::uint8_t {
#define NNC_ENUMERATOR(name, ...) name,
  NNC_DTYPES(NNC_ENUMERATOR)
#undef NNC_ENUMERATOR
};

enum class Category { real, signed_integer, unsigned_integer, boolean, text };

Category category(DType dtype);
int bit_width(DType dtype);
std::int64_t element_size(DType dtype);
double lowest_value(DType dtype);  // -infinity for the floats
// The C++ type that stores an element, as kernel names and generated code spell it.
std::string_view storage_type(DType dtype);
std::string to_string(DType dtype);  // "float32", "bool"

inline bool is_float(DType dtype) { return category(dtype) == Category::real; }
inline bool is_integer(DType dtype) {
  return category(dtype) == Category::signed_integer ||
         category(dtype) == Category::unsigned_integer;
}
inline bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }
// Whether C++ has arithmetic on it. The others are computed on through Cast.
inline bool is_native(DType dtype) { return dtype <= DType::boolean; }
inline bool is_narrow_float(DType dtype) { return is_float(dtype) && !is_native(dtype); }

}  // namespace nnc

template <>
struct fmt::formatter<nnc::DType> : nnc::ToStringFormatter {};
