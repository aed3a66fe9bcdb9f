// Whether a convolution is worth Winograd's method, and in which tiles.
#pragma once

#include <optional>

#include "core/ir/graph.h"
#include "core/options.h"
#include "kernels/winograd_layout.h"

namespace nnc::winograd {

// One of the kernel's two axes.
struct AxisPlan {
  std::optional<int> spatial{};  // which of the convolution's it is, if that has so many
  kernels::WinogradTiling tiling{1, 1, 1};
  std::int64_t dilation = 1;

  std::int64_t halo() const { return (tiling.groups() - 1) * dilation; }  // in tiles
  std::int64_t period() const { return tiling.outputs * dilation; }       // in outputs
};

struct Plan {
  AxisPlan y{}, x{};
  std::int64_t block = 0;      // tiles at a time
  bool keeps_weights = false;  // transformed, for all blocks. Otherwise each transforms them
  std::int64_t bytes = 0;      // that it keeps in the cache
  double cost = 0;             // in multiply-adds of a vector

  std::int64_t points() const { return y.tiling.points * x.tiling.points; }
};

class Planner {
 public:
  // Absent for any node but a convolution that the method can compute, and may.
  static std::optional<Planner> of(const Node& node, const Options& options);

  // These take the shape of the result, or of a strip of it.
  std::optional<Plan> plan(const Shape& result) const;  // absent if it would not pay
  double cost(const Shape& result) const;               // of the quicker method

 private:
  Planner(const Node& node, const kernels::Profile& profile);

  double gain() const;

  std::vector<AxisPlan> ways_along(int spatial, bool is_x) const;
  double direct_cost(const Shape& result) const;
  std::int64_t weight_vectors(const Plan& plan) const;  // once they are transformed
  void fit_to_cache(Plan& plan, double tiles) const;
  Plan estimated(const AxisPlan& y, const AxisPlan& x, const Shape& result) const;

  const Node* node_;
  const kernels::Profile* profile_;
  std::int64_t channels_, columns_;
  // Found only if a plan would pay, since it reads the weights.
  mutable std::optional<double> gain_;
};

}  // namespace nnc::winograd
