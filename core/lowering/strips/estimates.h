// What a node costs if it runs alone, and a chain if it runs in strips, before either is lowered.
#pragma once

#include <map>

#include "core/lowering/strips/chain.h"
#include "core/lowering/winograd/plan.h"

namespace nnc::strips {

struct Estimate {
  double bytes = 0;     // of scratch that are alive at once
  double overhead = 0;  // instructions for all but the arithmetic, with cache misses as their like
};

bool misses_cache(const Profile& profile, const Value* value);

class Estimator {
 public:
  Estimator(const Graph& graph, const std::vector<const Node*>& nodes, const Options& options);

  // Whether the nodes from `position` on, or the outputs, need the value.
  bool is_needed_from(std::size_t position, const Value* value) const {
    return last_reads_[value->id] >= position;
  }
  double arithmetic() const;  // instructions, for all the nodes

  Estimate alone(std::size_t position, const std::optional<Layer>& layer) const;
  // Absent if the windows would not stay in the cache.
  std::optional<Estimate> in_strips(std::size_t position, const Chain& chain,
                                    std::int64_t scale) const;

 private:
  // What a value takes of the scratch: nothing for a view, an input or a constant.
  double own_bytes(const Value* value) const;
  bool dies_by(std::size_t position, const Value* value) const;
  double to_move(double bytes) const;
  double to_fetch(const Value* value) const;
  double arithmetic_of(const Node& node) const;

  // What Winograd's method takes where it gets a node's result in strips of so many rows: bytes of
  // the cache, and more instructions than for the whole.
  Estimate of_winograd(std::size_t position, std::int64_t rows) const;

  const std::vector<const Node*>& nodes_;
  const Options& options_;
  const Profile& profile_;
  std::vector<std::optional<winograd::Planner>> planners_;  // for each node
  mutable std::map<std::pair<std::size_t, std::int64_t>, Estimate> known_of_winograd_;
  // By the values' ids.
  std::vector<const Value*> owners_;  // of the memory that each is a view of
  std::vector<std::size_t> last_reads_, last_reads_of_memory_;
  std::vector<double> alive_before_;  // bytes, at each position
};

}  // namespace nnc::strips
