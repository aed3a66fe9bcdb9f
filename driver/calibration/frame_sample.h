// A part of the frames that is small enough to run many times, spread evenly over all of them.
#pragma once

#include <cstdint>
#include <vector>

#include "core/pipeline.h"

namespace nnc {

class FrameSample {
 public:
  // `frame_cost` is about the multiply-adds of a run. State needs frames that follow one another.
  FrameSample(std::int64_t frame_cost, bool has_state);

  void offer(const Feeds& frame);  // copies those that it keeps
  const std::vector<Feeds>& frames() const { return frames_; }

 private:
  void thin_out();

  std::int64_t stretch_;  // so many frames in a row are kept or dropped together
  std::int64_t capacity_;
  std::int64_t spacing_ = 1;  // one stretch in so many is kept
  std::int64_t offered_ = 0;
  std::vector<Feeds> frames_;
};

// An empty one, of a size that suits the cost of a specialized graph.
FrameSample sample_for(const Graph& graph);

}  // namespace nnc
