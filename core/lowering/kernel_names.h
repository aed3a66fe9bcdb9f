// Names of kernels that are templates over an element type.
#pragma once

#include <string>
#include <string_view>

#include "runtime/dtype.h"

namespace nnc {

// "scatter<float>"
inline std::string by_type(std::string_view kernel, DType dtype) {
  return fmt::format("{}<{}>", kernel, storage_type(dtype));
}

// "copy<std::uint32_t>", for a kernel that only moves elements.
inline std::string by_element_size(std::string_view kernel, DType dtype) {
  return fmt::format("{}<std::uint{}_t>", kernel, 8 * element_size(dtype));
}

}  // namespace nnc
