// Works out what each of a model's inputs is, from its declaration, the options and the feeds.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/pipeline.h"

namespace nnc {

struct BoundInput {
  const Declaration* declaration = nullptr;
  std::optional<Tensor> constant{};  // frozen, or left at its default; then it is no port
  Structure structure = Structure::tensor;
  std::vector<Type> types{};      // of the caller's tensors, so without any context
  std::vector<Tensor> samples{};  // one for each type, if there are feeds
  std::int64_t context = 0;
};

struct BoundInputs {
  std::vector<BoundInput> inputs;               // one for each of the model's
  std::map<std::string, std::int64_t> symbols;  // what the feeds say about each symbol
};

BoundInputs bind_inputs(const Model& model, const Options& options, const Feeds* feeds);

// An error that lists the model's inputs, unless one has this name.
const Declaration& find_input(const Model& model, const std::string& name);
// "the model's inputs are 'x' float32[batch, 576], 'sr' int64[]"
std::string list_inputs(const Model& model);

bool is_state(const Declaration& input, const Options& options);
// Where a state has a symbol whose bounds start at 0, if it does. It grows along that axis.
std::optional<int> growing_axis(const Declaration& input, const Options& options);
// The symbol that the model and the options give each axis of a tensor port, or no text.
std::vector<std::string> names_of_axes(const BoundInput& input, const Options& options);
// Where the input has the symbol of --stream, if it does.
std::optional<std::size_t> streamed_axis(const Declaration& input, const Options& options);
// The input with the shape that its caller gives it: pinned by the options, and without context.
Declaration as_fed(const Declaration& input, const Options& options);

}  // namespace nnc
