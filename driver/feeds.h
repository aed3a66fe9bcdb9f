// Reads what the flags name: the model, and a run's inputs from -i, --input-dir and --random.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/flags.h"

namespace nnc {

std::shared_ptr<const Model> read_model(const std::string& path, const Flags& flags);
std::shared_ptr<const Session> open_session(std::shared_ptr<const Model> model, const Flags& flags,
                                            std::shared_ptr<const Backend> backend = nullptr);
// Both of those.
std::shared_ptr<const Session> load_session(const std::string& model_path, const Flags& flags,
                                            std::shared_ptr<const Backend> backend = nullptr);

struct GivenInput {
  Declaration input;  // as it is fed
  std::string file_or_literal;
};

// What -i and --input-dir name. Nothing is read yet.
std::vector<GivenInput> given_inputs(const Session& session, const Flags& flags);

// An input that is needed and not among the feeds is an error or, with `random`, is made up.
void complete_feeds(const Session& session, bool random, Feeds& feeds);

Feeds gather_feeds(const Session& session, const Flags& flags);
// For commands that need no inputs: empty unless the flags give some.
std::optional<Feeds> gather_feeds_if_given(const Session& session, const Flags& flags);

}  // namespace nnc
