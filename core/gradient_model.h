// What --grad and --wrt make of a model: another model, with more inputs and outputs and a Gradient
// node between them. So no command has to know about gradients.
#pragma once

#include <string>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

inline std::string gradient_name(const std::string& tensor) { return tensor + "_grad"; }

// The inputs for the arriving gradients have no shape yet, since that depends on options which may
// name those inputs.
Model with_gradients(const Model& model, const Options::Gradients& request);

// Gives them the types that their outputs have under `options`, and scalars a default of 1.
void settle_seeds(Model& model, const Options& options);

}  // namespace nnc
