// Finds the tensors that a caller asks for by name.
#pragma once

#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// Those that the options name and then any gradients, or else the model's own.
std::vector<std::string> output_names(const Model& model, const Options& options);
// What the main graph computes, in its order, and then any output that no node computes.
std::vector<std::string> all_tensors(const Model& model);
// An unknown name is an error.
std::vector<Value*> find_tensors(const Model& model, const std::vector<std::string>& names);

}  // namespace nnc
