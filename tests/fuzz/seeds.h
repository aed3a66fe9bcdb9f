// The valid models that fuzzing starts from.
#pragma once

#include <string>
#include <vector>

namespace nnc::test {

// The small cases of the ONNX suite and of ../shared. Each holds its inputs, as their defaults.
std::vector<std::string> seed_models();

}  // namespace nnc::test
