// Generated code has no heap, so each of its sizes needs a bound. This names all that lack one.
#pragma once

#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

// The inputs' symbols, and then those that data decides, but none that these would bound in turn.
// Empty if bounds alone would not let the model be specialized.
std::vector<Symbol> missing_bounds(const Model& model, const Options& options);

// "--dim T=1..N --dim '/Range size=0..N'", which a shell takes as it is once each N is a number.
std::string bounding_flags(const std::vector<Symbol>& symbols);

}  // namespace nnc
