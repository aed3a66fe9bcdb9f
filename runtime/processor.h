// What the processor that this runs on can do.
#pragma once

#include <string_view>

namespace nnc {

// By the name that follows a compiler's -m, such as "avx2". An unknown one is an internal error.
bool processor_has(std::string_view feature);

}  // namespace nnc
