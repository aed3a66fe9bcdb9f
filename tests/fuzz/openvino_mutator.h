// Changes an OpenVINO model, which has its weights after its XML, so that it stays well-formed.
#pragma once

#include <string>

namespace nnc::test {

std::string mutate_openvino(const std::string& bytes, unsigned seed);

}  // namespace nnc::test
