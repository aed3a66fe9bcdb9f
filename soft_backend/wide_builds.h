// The further builds of a program that --dispatch chooses between.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "soft_backend/soft_backend.h"
#include "soft_backend/template.h"

namespace nnc::soft_backend {

// A header for each wider instruction set, with the steps and the kernels' `headers` again. `wide`
// is what NAME.cc is filled in with.
std::vector<GeneratedFile> write_wide_builds(const std::set<std::string>& headers, Scope wide);

}  // namespace nnc::soft_backend
