// Tensors that have room along one axis for more positions than they use.
#pragma once

#include "runtime/tensor.h"

namespace nnc {

// Zeros, of which only the pages that are written take memory.
Tensor reserve_pages(DType dtype, const Extents& extents);

// Copies the first `count` positions along `axis`. The tensors agree in their other extents.
void copy_positions(const Tensor& from, Tensor& to, int axis, std::int64_t count);

}  // namespace nnc
