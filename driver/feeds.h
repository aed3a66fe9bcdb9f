// Gathers a run's inputs from -i, --input-dir and --random.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/setup.h"

namespace nnc {

struct GivenInput {
  Declaration input;  // as it is fed
  std::string file_or_literal;
};

// What -i and --input-dir name. Nothing is read yet.
std::vector<GivenInput> given_inputs(const Setup& setup, const Flags& flags);

// An input that is needed and not among the feeds is an error or, with `random`, is made up.
void complete_feeds(const Setup& setup, bool random, Feeds& feeds);

Feeds gather_feeds(const Setup& setup, const Flags& flags);
// For commands that need no inputs: empty unless the flags give some.
std::optional<Feeds> gather_feeds_if_given(const Setup& setup, const Flags& flags);

}  // namespace nnc
