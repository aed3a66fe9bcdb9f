#include "driver/commands/timing.h"

#include "cpp_backend/node_backend.h"

namespace nnc {

std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds) {
  // The trip to another process is no part of a run.
  if (auto* node = dynamic_cast<NodeExecutable*>(&runner.executable())) {
    return node->repeat_last_run(seconds);
  }
  constexpr std::size_t kMostRuns = 20'000'000;  // bounds the memory that timings take
  std::vector<double> times;
  const Stopwatch total;
  do {
    const Stopwatch one;
    runner.run(feeds);
    times.push_back(one.seconds() * 1e6);
  } while (total.seconds() < seconds && times.size() < kMostRuns);
  return times;
}

}  // namespace nnc
