// Changes a TFLite model where it lies, so that it stays a valid FlatBuffer.
#pragma once

#include <string>

namespace nnc::test {

// Changes a few numbers, or lengths of lists. A model that does not verify comes back as it is.
std::string mutate_tflite(std::string model, unsigned seed);

}  // namespace nnc::test
