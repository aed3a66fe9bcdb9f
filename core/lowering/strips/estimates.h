// What a node costs if it runs alone, and a chain if it runs in strips, before either is lowered.
#pragma once

#include "core/lowering/strips/chain.h"

namespace nnc::strips {

struct Estimate {
  double bytes = 0;     // of scratch that are alive at once
  double overhead = 0;  // instructions for all but the arithmetic, with cache misses as their like
};

bool misses_cache(const Profile& profile, const Value* value);

class Estimator {
 public:
  Estimator(const Graph& graph, const std::vector<const Node*>& nodes, const Profile& profile);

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

  const std::vector<const Node*>& nodes_;
  const Profile& profile_;
  // By the values' ids.
  std::vector<const Value*> owners_;  // of the memory that each is a view of
  std::vector<std::size_t> last_reads_, last_reads_of_memory_;
  std::vector<double> alive_before_;  // bytes, at each position
};

}  // namespace nnc::strips
