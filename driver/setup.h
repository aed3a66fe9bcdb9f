// Turns the flags into what the compiler takes: a model, its bindings, options and a backend.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "driver/flags.h"
#include "interpreter/session.h"

namespace nnc {

// A model, and what the flags say about it.
struct Setup {
  std::shared_ptr<const Model> model;
  Bindings bindings;
  Options options;

  bool is_state(const std::string& input) const;
  // Where it has the symbol of --stream, if it does.
  std::optional<std::size_t> streamed_axis(const std::string& input) const;
  bool is_frozen(const std::string& input) const { return bindings.frozen.contains(input); }
  // The input with the shape that its caller gives it: pinned by the flags, and without context.
  Declaration as_fed(const Declaration& input) const;
};

Setup load_setup(const std::string& model_path, const Flags& flags);
std::shared_ptr<const Backend> make_backend(const Flags& flags);
std::shared_ptr<const Session> make_session(const Setup& setup,
                                            std::shared_ptr<const Backend> backend);

// Tells the user about the options that only the interpreter has.
void check_options_for_generation(const Options& options);

// Splits NAME=VALUE, where either side may hold `=` too. An unknown name is an error.
struct Assignment {
  const Declaration& input;
  std::string value;
};
Assignment split_assignment(const Model& model, std::string_view flag, const std::string& text);

// "'x' float32[batch, 576], 'sr' int64[]"
std::string list_inputs(const Model& model);

}  // namespace nnc
