#include "driver/commands/timing.h"

#include "cpp_backend/node_backend.h"
#include "driver/commands/reports.h"
#include "driver/system/console.h"

namespace nnc {

std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds) {
  // The trip to another process is no part of a run.
  if (auto* node = dynamic_cast<NodeExecutable*>(&runner.executable())) {
    return node->repeat_last_run(seconds);
  }
  return time_calls([&] { runner.run(feeds); }, seconds);
}

std::vector<double> time_calls(const std::function<void()>& call, double seconds) {
  constexpr std::size_t kMostRuns = 20'000'000;  // bounds the memory that timings take
  std::vector<double> times;
  const Stopwatch total;
  do {
    const Stopwatch one;
    call();
    times.push_back(one.seconds() * 1e6);
  } while (total.seconds() < seconds && times.size() < kMostRuns);
  return times;
}

Workload::Workload(const std::shared_ptr<const Session>& session, const Feeds& feeds)
    : turns_(std::max(session->options().streams, 1)) {
  for (Turn& turn : turns_) turn = {&runners_.emplace_back(session), &feeds};
  if (turns_.size() == 1) {
    runners_.front().run(feeds);
    return;
  }
  batch_.emplace(session).run(turns_);
  if (!batch_->executable()) note(kStreamsTakeTurns);
}

std::vector<double> Workload::time(double seconds) {
  if (!batch_) return time_runs(runners_.front(), *turns_.front().feeds, seconds);
  return time_calls([&] { batch_->run(turns_); }, seconds);
}

Executable& Workload::executable() {
  return batch_ && batch_->executable() ? *batch_->executable() : runners_.front().executable();
}

}  // namespace nnc
