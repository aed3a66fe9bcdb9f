// A tensor of 4-bit integers takes a byte for each once it is read, which would double a model's
// largest weight. So a table of which GatherBlockQuantized only takes rows stays as it is stored:
// uint8, with half as many columns.
#pragma once

#include <map>

#include "importers/onnx/node_order.h"

namespace nnc::importer {

using PackedTables = std::map<std::string, const onnx::TensorProto*>;

// Those among a graph's initializers, by name. None is one of its `inputs`.
PackedTables find_packed_tables(const onnx::GraphProto& graph, const Names& inputs,
                                CaptureFinder& finder);

}  // namespace nnc::importer
