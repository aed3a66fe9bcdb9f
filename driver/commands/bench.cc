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

std::string gemm_provider(std::string_view kernel) {
  for (const char* provider : {"openblas", "packed"}) {
    if (kernel.find(provider) != std::string_view::npos) return provider;
  }
  return {};
}

// Each kernel call's share of one run, slowest first.
Report profile_calls(Runner& runner, const Feeds& feeds, double seconds) {
  runner.executable().take_profile();
  const auto runs = static_cast<double>(time_runs(runner, feeds, seconds).size());
  std::vector<CallProfile> steps = runner.executable().take_profile();
  std::ranges::stable_sort(steps, std::greater(), &CallProfile::seconds);
  Report calls = Report::array();
  for (const auto& [step, count, total] : steps) {
    const char* kernel = std::get<Call>(step->action).kernel->name;
    calls.push_back({{"kernel", kernel},
                     {"gemm", text_or_null(gemm_provider(kernel))},
                     {"origin", step->origin},
                     {"shapes", step->shapes},
                     {"calls", static_cast<double>(count) / runs},
                     {"us", total * 1e6 / runs}});
  }
  return calls;
}

void print_profile(const Report& calls) {
  double total = 0;
  for (const Report& call : calls) total += call["us"].get<double>();
  Table rows = {{"       us", " share", "calls", "kernel", "GEMM", "shapes", "origin"}};
  for (const Report& call : calls) {
    const double us = call["us"];
    rows.push_back({fmt::format("{:9.2f}", us), fmt::format("{:5.1f}%", 100 * us / total),
                    fmt::format("{:5g}", call["calls"].get<double>()), text_of(call["kernel"]),
                    call["gemm"].is_null() ? "-" : text_of(call["gemm"]), text_of(call["shapes"]),
                    call["origin"].get<std::string>()});
  }
  fmt::print("\n");
  print_table(rows);
}

void print_timings(const Report& report, const std::optional<Streaming>& streaming) {
  const auto number = [&](const char* key) { return report[key].get<double>(); };
  fmt::print("median {:.2f} us, p99 {:.2f} us, min {:.2f} us, mean {:.2f} us\n",
             number("median_us"), number("p99_us"), number("min_us"), number("mean_us"));
  fmt::print("{:.0f} runs on {:.0f} thread{} with {}; loading took {:.1f} ms\n", number("runs"),
             number("threads"), report["threads"] == 1 ? "" : "s", text_of(report["isa"]),
             number("load_ms"));
  if (streaming) fmt::print("{}\n", to_string(*streaming));
  if (report.contains("profile")) print_profile(report["profile"]);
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

  about(printable(flags.model), [&] {
    const Stopwatch compiling;
    const auto streaming = session->specialize_for(feeds)->signature.streaming;
    const double load_ms = (import_seconds + compiling.seconds()) * 1e3;
    Runner runner(session);
    runner.run(feeds);
    const double memory_mib = peak_resident_mib() - mib_at_start;

    time_runs(runner, feeds, flags.seconds * kWarmUpShare);
    std::vector<double> times = time_runs(runner, feeds, flags.seconds);
    std::ranges::sort(times);
    Report report = {
        {"median_us", times[times.size() / 2]},
        {"p99_us", times[times.size() * 99 / 100]},
        {"min_us", times.front()},
        {"mean_us", std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())},
        {"load_ms", load_ms},
        {"memory_mib", memory_mib},
        {"runs", times.size()},
        {"isa", session->backend().kernels().isa()},
        {"threads", session->options().threads}};
    if (streaming) report["streaming"] = streaming_report(*streaming);
    // Timing each call slows a run, so the profile has runs of its own.
    if (flags.profile) report["profile"] = profile_calls(runner, feeds, flags.seconds / 2);
    flags.json ? print_json(report) : print_timings(report, streaming);
  });
  return kExitSuccess;
}

}  // namespace nnc
