#include "driver/commands/timing.h"

#include "cpp_backend/node_backend.h"
#include "driver/commands/reports.h"
#include "driver/system/console.h"

namespace nnc {
namespace {

// A runner has such state after one run, and taking it again would time a copy.
Feeds without_growing_state(Feeds feeds, const Signature& signature) {
  for (const Growth& growth : signature.growths) {
    feeds.erase(signature.inputs[growth.tensor.input].name);
  }
  return feeds;
}

}  // namespace

std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds) {
  // The trip to another process is no part of a run.
  if (auto* node = dynamic_cast<NodeExecutable*>(&runner.executable())) {
    return node->repeat_last_run(seconds);
  }
  const Feeds rest = without_growing_state(feeds, runner.program().signature);
  return time_calls([&] { runner.step(rest); }, seconds);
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
  for (Turn& turn : turns_) {
    turn = {&runners_.emplace_back(session), &feeds_};
    turn.runner->hold_lengths();
  }
  if (turns_.size() > 1) batch_.emplace(session);
  run_on(feeds);
  if (batch_ && !batch_->executable()) note(kStreamsTakeTurns);
}

void Workload::run_on(Feeds feeds) {
  feeds_ = std::move(feeds);
  if (batch_) return batch_->run(turns_);
  runners_.front().step(feeds_);
}

std::optional<std::int64_t> Workload::settle_past() {
  const Program& program = runners_.front().program();
  const std::vector<Growth>& growths = program.signature.growths;
  if (growths.empty()) return std::nullopt;
  const std::int64_t half = growths[0].symbol.range.max / 2;
  const Feeds given = feeds_;
  Feeds half_full = given;
  for (const Growth& growth : growths) {
    const Port& port = program.signature.inputs[growth.tensor.input];
    if (given.contains(port.name)) return given.at(port.name).tensor().extents()[growth.axis];
    const Type& type = program.inputs[port.first];
    Extents extents = to_extents(type.shape);
    extents[growth.axis] /= 2;
    half_full[port.name] = Tensor(type.dtype, extents);
  }
  try {
    run_on(std::move(half_full));
    return half;
  } catch (const Error&) {
    run_on(given);
    return 0;
  }
}

std::vector<double> Workload::time(double seconds) {
  if (!batch_) return time_runs(runners_.front(), feeds_, seconds);
  feeds_ = without_growing_state(feeds_, runners_.front().program().signature);
  return time_calls([&] { batch_->run(turns_); }, seconds);
}

Executable& Workload::executable() {
  return batch_ && batch_->executable() ? *batch_->executable() : runners_.front().executable();
}

}  // namespace nnc
