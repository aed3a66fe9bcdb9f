// How layers read their weights.
#pragma once

#include "core/ops/compressed_layers.h"
#include "importers/tflite/operator.h"

namespace nnc::tflite {

// An input [outputs, inputs] that multiplies float activations. It may be omitted.
ops::Matrix matrix_of(const Operation& op, std::size_t input, bool asymmetric_inputs);

}  // namespace nnc::tflite
