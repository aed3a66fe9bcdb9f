// An attention mask is as long as the state that grows and the new positions together, but its
// model names that length as if it were free. Knowing the formula, one program serves every length,
// and the mask is seen to fit the scores.
#pragma once

#include <vector>

#include "core/input_binding.h"

namespace nnc {

// An axis of one of the model's inputs that follows the state's length.
struct Follower {
  std::size_t input = 0;
  int axis = 0;
  Dim extent{};
};
using Followers = std::vector<Follower>;

// Those whose sample is longer than the state by the extent of another axis. That may be chance.
Followers guess_followers(const BoundInputs& bound, const Symbol& length, std::int64_t sample,
                          const Options& options);

// Those without a bound that a graph, which was specialized without samples, sets against a length.
Followers find_followers(const Graph& graph, const Model& model);

}  // namespace nnc
