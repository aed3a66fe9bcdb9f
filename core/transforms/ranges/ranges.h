// Static ranges: measuring them in a model's runs, and running its layers in integers by them.
//
// Ranges go by the model's own names for its tensors, so they outlast any choice of shapes, passes
// and target.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc {

struct TensorRange {
  static constexpr int kUsualBits = 16;
  static constexpr int kFloatBits = 32;

  float min = 0;
  float max = 0;
  std::optional<int> bits{};  // 8, 16 or kFloatBits, where it has been chosen
};

struct Ranges {
  std::map<std::string, TensorRange> tensors{};
  // Tensors of the model that every run computes, and that have no range. To need one is an error.
  std::set<std::string> missing{};
  // Hears of each use of a range, and of how many elements it rounds there.
  std::function<void(const std::string& tensor, std::int64_t size)> on_use{};
};

// Adds an output for each named float tensor, those of branches and bodies too. It holds the least
// and the greatest element in the run, or an infinity and its negative if there was none.
Graph measure_ranges(const Graph& graph, const Options& options);
// The name of the tensor, if the port is such an output.
std::optional<std::string> measured_tensor(const Port& port);

// Rounds the weights of convolutions and dense layers to 8 bits, and the tensors round them as
// Options::ranges says, and computes in integers between those.
Graph apply_ranges(const Graph& graph, const Options& options);

}  // namespace nnc
