// Names of kernels that are templates over an element type.
#pragma once

#include <string>
#include <string_view>

#include "runtime/dtype.h"

namespace nnc {

// The type that arithmetic kernels are instantiated for. Booleans are bytes.
inline std::string_view kernel_type(DType dtype) {
  return storage_type(dtype == DType::boolean ? DType::uint8 : dtype);
}

// "scatter<float>"
inline std::string by_type(std::string_view kernel, DType dtype) {
  return fmt::format("{}<{}>", kernel, kernel_type(dtype));
}

// "copy<std::uint32_t>", for a kernel that only moves elements.
inline std::string by_element_size(std::string_view kernel, DType dtype) {
  return fmt::format("{}<std::uint{}_t>", kernel, 8 * element_size(dtype));
}

}  // namespace nnc
