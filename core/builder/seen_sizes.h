// What a session has seen of a model's sizes. Specialization adds to it, and makes a general
// program from it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/dim.h"

namespace nnc {

struct SeenSizes {
  // No size of a general program is larger. That is past any real use, and products of two fit.
  static constexpr std::int64_t kLargest = 1 << 24;
  // Nor is any smaller, unless it was seen to be. Sizes of 0 and 1 have rules of their own.
  static constexpr std::int64_t kLeast = 2;

  // Each axis of the inputs is a constant, or if it varied, a symbol plus a constant.
  std::map<std::string, Shape> inputs{};
  // The elements of each value that decided a shape, by where it did.
  std::map<std::string, std::vector<Range>> computed{};
  // A size that is computed from floats, such as a sum of rounded durations, has come out otherwise
  // in a program than on its samples. Such sizes are then only expected to be near the samples'.
  bool need_leeway = false;
};

}  // namespace nnc
