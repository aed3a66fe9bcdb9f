// Times runs of a model.
#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "interpreter/batch.h"

namespace nnc {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Calls it at least once, and gives each call's microseconds.
std::vector<double> time_calls(const std::function<void()>& call, double seconds);
// The same for a runner that has run these feeds before.
std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds);

// What `nnc bench` times: one runner or, under --streams, that many in a batch, all on these feeds.
class Workload {
 public:
  // Runs once.
  Workload(const std::shared_ptr<const Session>& session, const Feeds& feeds);

  // Gives the length that state which grows has at the start of each run. Unless it is among the
  // feeds, it is half full, or else empty where other inputs, such as a mask, do not fit that.
  std::optional<std::int64_t> settle_past();
  std::vector<double> time(double seconds);
  Executable& executable();

 private:
  void run_on(Feeds feeds);

  Feeds feeds_;
  std::deque<Runner> runners_;
  std::vector<Turn> turns_;
  std::optional<Batch> batch_;
};

}  // namespace nnc
