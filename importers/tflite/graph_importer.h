// Turns subgraphs into graphs of Composites.
#pragma once

#include "importers/tflite/operator.h"

namespace nnc::tflite {

// The operators that are about subgraphs and variables, and so have no row in the tables.
std::vector<schema::BuiltinOperator> structural_operators();

// Fills in the model's graph, its variables and what is unsupported.
void import_graph(const std::shared_ptr<File>& file, const Limits& limits, Model& model);

}  // namespace nnc::tflite
