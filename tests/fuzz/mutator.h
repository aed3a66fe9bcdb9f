// Changes a model's structure, and leaves it well-formed enough to get past the importer.
#pragma once

#include <string>
#include <string_view>

namespace nnc::test {

// Both give nothing if a model does not parse.
std::string mutate_model(std::string_view bytes, unsigned seed);
// Appends the second model's nodes to the first's, and feeds them one of its values.
std::string splice_models(std::string_view first, std::string_view second, unsigned seed);

}  // namespace nnc::test
