// Turns a weight of an imported graph into an input, wherever in its branches and loops it lies.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace nnc {

// Makes `input`, a value of the graph, stand for the weight `name`. Gives the weight, if there is
// one.
std::optional<Tensor> lift_weight(Graph& graph, const std::string& name, Value* input);

// The names of the weights that hold more than one float.
std::vector<std::string> float_weights(const Graph& graph);

}  // namespace nnc
