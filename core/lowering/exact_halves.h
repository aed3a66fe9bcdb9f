// A decoder reads all its weights for each token, so memory sets its pace. Many are trained in 16
// bits and exported in 32. Their panels go back to 16, which changes no result.
#pragma once

#include <vector>

#include "core/ir/graph.h"
#include "core/lowering/emitter.h"

namespace nnc {

// Whether the graph hands on the values that it attends to. That is as true of its prompts as of
// its steps, so their programs share their panels.
bool is_decoder(const std::vector<const Node*>& nodes, const std::vector<Value*>& outputs);

// The narrowest type that holds a large float32 constant exactly, and that the target widens
// quickly. For any other tensor, its own type.
DType exact_type_of(const Tensor& weights, const Target& target);

}  // namespace nnc
