// Describes a model's inputs and outputs as ONNX Runtime does.
#pragma once

#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"
#include "nnc/nnc.h"

namespace nnc::v1 {

std::vector<Port> describe_inputs(const nnc::Model& model);
// What the file declares, with inference filling in the dimensions that it leaves open.
std::vector<Port> describe_outputs(const nnc::Model& model, const nnc::Options& options);

}  // namespace nnc::v1
