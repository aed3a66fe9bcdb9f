// The class `Batch` of generated code, which advances several streams in one call.
//
// Program::stacked is printed as a model of its own, on the same parameters, and hidden among the
// kernels' headers. The batch only copies tensors to it and back.
#pragma once

#include <vector>

#include "soft_backend/soft_backend.h"
#include "soft_backend/template.h"

namespace nnc::soft_backend {

CodeOptions stacked_options(const CodeOptions& options);

// Gives the model's scope, which must be complete otherwise, the texts that declare and define it.
void add_batch(const Program& program, const CodeOptions& options, Scope& scope);

// Puts the stacked model's files in `folder`, but for the headers that `sources` has already.
void add_stacked_sources(std::vector<GeneratedFile> stacked, const std::string& folder,
                         std::vector<GeneratedFile>& sources);

}  // namespace nnc::soft_backend
