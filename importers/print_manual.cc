// Prints docs/operators.md.
#include "importers/load.h"

int main() { fmt::print("{}", nnc::operator_manual()); }
