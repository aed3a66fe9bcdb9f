// Takes any bytes through everything that nnc does with a model.
#pragma once

#include <string_view>

namespace nnc::test {

// Imports, draws, runs and generates, with small limits, and with options that an ONNX model's
// `model_version` picks, or else the last 8 bytes. Gives whether it ran. Only a fault of nnc's own
// throws.
bool exercise_model(std::string_view bytes);

}  // namespace nnc::test
