// Prints docs/operators.md.
#include "importers/onnx/importer.h"

int main() { fmt::print("{}", nnc::onnx_operator_manual()); }
