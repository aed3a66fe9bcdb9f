// Turns a model in ONNX's text syntax, on standard input, into its file, on standard output.
#include <iostream>
#include <iterator>

#include "tests/support/models.h"

int main() {
  std::cout << nnc::test::model_bytes({std::istreambuf_iterator<char>(std::cin), {}});
  return std::cout.flush() ? 0 : 1;
}
