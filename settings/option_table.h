// The one list of nnc's options.
#pragma once

#include <span>

#include "settings/settings.h"

namespace nnc {

// What can be done with a model.
enum Use : unsigned { kDraw = 1, kMeasure = 2, kGenerate = 4, kCheck = 8, kRun = 16, kAnyUse = 31 };

// The text that was given for an option.
struct Given;

struct Option {
  // One about tensors repeats, and is parsed once there is a model.
  enum class Topic { tensors, execution, limits };

  Topic topic;
  std::string name;
  std::string form;  // of its value, which a switch lacks
  std::string help;
  std::function<void(const Given&, Options&)> parse;
  unsigned uses = kAnyUse;  // that it makes a difference to
};

std::span<const Option> option_table();
const Option* find_option(std::string_view name);  // null if there is none

// Without a model it leaves out the options about tensors. Throws UsageError.
Options parse_options(const Settings& settings, const Model* model = nullptr,
                      const ReadTensor& read = {});

}  // namespace nnc
