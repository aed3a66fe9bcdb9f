// Makes a user's data fit an input: its element type, and a shape for data that has none.
#pragma once

#include <cstdint>

#include "runtime/tensor.h"

namespace nnc {

// Real numbers may be rounded. A value that `dtype` cannot hold is an error.
Tensor convert(const Tensor& tensor, DType dtype);

// The axis of an input along which samples lie: the last one that is not fixed at 1.
std::size_t sample_axis(const Shape& shape);

// The extents of `count` elements in a shape that has at most one unknown dimension.
Extents solve_extents(const Shape& shape, std::int64_t count);

}  // namespace nnc
