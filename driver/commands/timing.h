// Times runs of a model.
#pragma once

#include <chrono>
#include <vector>

#include "interpreter/runner.h"

namespace nnc {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Runs at least once, and gives each run's microseconds. The runner has run these feeds before.
std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds);

}  // namespace nnc
