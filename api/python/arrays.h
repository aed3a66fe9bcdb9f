// NumPy arrays as tensors, and tensors as NumPy arrays. Only this file's source knows NumPy.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "nnc/nnc.h"

namespace nnc::python {

namespace nb = nanobind;

void import_numpy();

bool is_array(nb::handle value);

// Points `view` at the elements of `value`, and returns the object that holds them: `value` itself
// if it is a dense one. What is not yet an array, such as a nested list, becomes one of `dtype`.
nb::object view_array(nb::handle value, std::string_view input, DType dtype, TensorView& view);

// A copy.
nb::object to_array(const TensorView& view);

// A dictionary for each row.
nb::object to_maps(const TensorView& keys, const TensorView& rows);

// As ONNX Runtime spells it inside "tensor(...)".
const char* onnx_name(DType dtype);

}  // namespace nnc::python
