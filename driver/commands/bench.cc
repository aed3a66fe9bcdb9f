// nnc bench: times repeated runs, and with --profile each kernel call.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <numeric>

#include "driver/commands/commands.h"
#include "driver/commands/reports.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "interpreter/runner.h"

namespace nnc {
namespace {

constexpr double kWarmUpShare = 0.1;
constexpr std::size_t kMostRuns = 20'000'000;  // bounds the memory that timings take

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The most memory that this process has held so far.
double peak_resident_mib() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib / 1024;
}

// Runs at least once, and gives each run's microseconds.
std::vector<double> time_runs(Runner& runner, const Feeds& feeds, double seconds) {
  std::vector<double> times;
  const Stopwatch total;
  do {
    const Stopwatch one;
    runner.run(feeds);
    times.push_back(one.seconds() * 1e6);
  } while (total.seconds() < seconds && times.size() < kMostRuns);
  return times;
}

void summarize(std::vector<double> times, BenchReport& report) {
  std::ranges::sort(times);
  report.runs = std::ssize(times);
  report.min_us = times.front();
  report.median_us = times[times.size() / 2];
  report.p99_us = times[times.size() * 99 / 100];
  report.mean_us = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
}

std::string gemm_provider(std::string_view kernel) {
  for (const char* provider : {"openblas", "packed"}) {
    if (kernel.find(provider) != std::string_view::npos) return provider;
  }
  return {};
}

std::vector<BenchReport::Call> profile_calls(Runner& runner, const Feeds& feeds, double seconds) {
  auto& executor = dynamic_cast<Executor&>(runner.executable());
  executor.start_profiling();
  const auto runs = static_cast<double>(time_runs(runner, feeds, seconds).size());
  std::vector<BenchReport::Call> calls;
  for (const auto& [step, count, total] : executor.profile()) {
    const auto* call = std::get_if<Call>(&step->action);
    if (call == nullptr || count == 0) continue;
    calls.push_back({call->kernel->name, gemm_provider(call->kernel->name), step->origin,
                     step->shapes, static_cast<double>(count) / runs, total * 1e6 / runs});
  }
  std::ranges::stable_sort(calls, std::greater(), &BenchReport::Call::us);
  return calls;
}

void print_profile(const std::vector<BenchReport::Call>& calls) {
  double total = 0;
  for (const BenchReport::Call& call : calls) total += call.us;
  Table rows = {{"       us", " share", "calls", "kernel", "GEMM", "shapes", "origin"}};
  for (const BenchReport::Call& call : calls) {
    rows.push_back({fmt::format("{:9.2f}", call.us), fmt::format("{:5.1f}%", 100 * call.us / total),
                    fmt::format("{:5g}", call.calls), call.kernel,
                    call.gemm.empty() ? "-" : call.gemm, printable(call.shapes), call.origin});
  }
  fmt::print("\n");
  print_table(rows);
}

void print_report(const BenchReport& report) {
  fmt::print("median {:.2f} us, p99 {:.2f} us, min {:.2f} us, mean {:.2f} us\n", report.median_us,
             report.p99_us, report.min_us, report.mean_us);
  fmt::print("{} runs on {} thread{} with {}; loading took {:.1f} ms\n", report.runs,
             report.threads, report.threads == 1 ? "" : "s", report.isa, report.load_ms);
  if (report.streaming) fmt::print("{}\n", to_string(*report.streaming));
  if (report.profile) print_profile(*report.profile);
}

}  // namespace

int bench_command(const Flags& flags) {
  Flags with_random = flags;
  with_random.random = true;

  const double mib_at_start = peak_resident_mib();
  const Stopwatch importing;
  const auto session = load_session(flags.model, flags);
  const double import_seconds = importing.seconds();
  if (flags.profile && session->options().backend != BackendKind::interpreter) {
    throw UsageError("--profile needs --backend interpreter");
  }
  const Feeds feeds = gather_feeds(*session, with_random);

  BenchReport report;
  report.isa = session->backend().kernels().isa();
  report.threads = session->options().threads;
  about(printable(flags.model), [&] {
    const Stopwatch compiling;
    session->specialize_for(feeds);
    report.load_ms = (import_seconds + compiling.seconds()) * 1e3;
    Runner runner(session);
    runner.run(feeds);
    report.memory_mib = peak_resident_mib() - mib_at_start;

    time_runs(runner, feeds, flags.seconds * kWarmUpShare);
    report.streaming = runner.program().signature.streaming;
    summarize(time_runs(runner, feeds, flags.seconds), report);
    // Timing each call slows a run, so the profile has runs of its own.
    if (flags.profile) report.profile = profile_calls(runner, feeds, flags.seconds / 2);
  });

  if (flags.json) {
    fmt::print("{}", to_json(report));
  } else {
    print_report(report);
  }
  return kExitSuccess;
}

}  // namespace nnc
