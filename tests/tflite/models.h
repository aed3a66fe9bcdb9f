// TFLite models as JSON. A subgraph is written as the schema has it, but for these shorthands:
//
//   {"tensors": {"x": {"shape": [2]}, "k": {"type": "INT32", "shape": [], "values": [3]},
//                "y": {"type": "INT8", "scale": 0.5, "zero": -1}},
//    "inputs": ["x"], "outputs": ["y"],
//    "operators": [{"op": "ADD", "in": ["x", "x"], "out": ["y"], "AddOptions": {}}]}
//
// An empty name omits an input, and an "op" that is not in capitals is a custom one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc::test {

// `more` is an object with further fields of the model.
std::string tflite_bytes(const std::vector<std::string>& subgraphs, const std::string& more = "{}");
std::shared_ptr<const Model> tflite_model(const std::vector<std::string>& subgraphs,
                                          const Limits& limits = {});

Tensor integers(DType dtype, Extents extents, const Extents& values);

// Its variable starts at {10, 20}. Each run adds x [2] to it, and gives the sum.
std::vector<std::string> accumulator();

}  // namespace nnc::test
