// `--state 'past.*=present.*'`, which pairs many inputs and outputs by their names.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/ir/graph.h"

namespace nnc {

// Whether IN=OUT has a `*` in IN that is no part of an input's own name.
bool is_state_pattern(const Model& model, const std::string& text);

// Each `*` of IN matches any text, and the same one of OUT stands for it. An input whose
// counterpart does not exist is left out. It is an error if no pair remains.
std::vector<std::pair<std::string, std::string>> pair_by_pattern(const Model& model,
                                                                 const std::string& text);

}  // namespace nnc
