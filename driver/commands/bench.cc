// nnc bench: times repeated runs, and with --profile each kernel call.

#include <algorithm>
#include <fstream>
#include <numeric>

#include "cpp_backend/board_backend.h"
#include "cpp_backend/node_backend.h"
#include "driver/commands/commands.h"
#include "driver/commands/profile_report.h"
#include "driver/commands/reports.h"
#include "driver/commands/timing.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "interpreter/runner.h"
#include "soft_backend/boards.h"

namespace nnc {
namespace {

constexpr double kWarmUpShare = 0.1;

// The most memory that this process has held so far.
double peak_resident_mib() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib / 1024;
}

// Each kernel call's share of one run.
Report profile_calls(Workload& workload, double seconds) {
  workload.executable().take_profile();
  const auto runs = static_cast<double>(workload.time(seconds).size());
  Report calls = Report::array();
  for (const auto& [step, count, total] : workload.executable().take_profile()) {
    calls.push_back(call_report(*step, static_cast<double>(count) / runs));
    calls.back()["us"] = total * 1e6 / runs;
  }
  return calls;
}

Report count_calls(const BoardExecutable& board) {
  Report calls = Report::array();
  for (const auto& [step, count, instructions] : board.count_steps()) {
    calls.push_back(call_report(*step, static_cast<double>(count)));
    calls.back()["instructions"] = instructions;
  }
  return calls;
}

Report board_report(const BoardExecutable& board, bool with_profile) {
  const BoardCosts costs = board.costs();
  Report report = {{"instructions", costs.instructions},
                   {"flash_bytes", costs.flash_bytes},
                   {"ram_bytes", costs.ram_bytes},
                   {"stack_bytes", costs.stack_bytes}};
  if (with_profile) report.update(profile_report(count_calls(board), "instructions"));
  return report;
}

void print_timings(const Report& report, const std::optional<Streaming>& streaming) {
  const auto number = [&](const char* key) { return report[key].get<double>(); };
  fmt::print("median {:.2f} us, p99 {:.2f} us, min {:.2f} us, mean {:.2f} us\n",
             number("median_us"), number("p99_us"), number("min_us"), number("mean_us"));
  fmt::print("{:.0f} runs on {:.0f} thread{} with {}; loading took {:.1f} ms\n", number("runs"),
             number("threads"), report["threads"] == 1 ? "" : "s", text_of(report["isa"]),
             number("load_ms"));
  if (report.contains("streams")) {
    fmt::print("A run advances {:.0f} streams, in {:.2f} us each\n", number("streams"),
               number("median_us") / number("streams"));
  }
  if (streaming) fmt::print("{}\n", to_string(*streaming));
  if (report.contains("profile")) print_profile(report, "us", 2);
}

void print_board_costs(const Report& report, const Profile& target) {
  fmt::print("{} instructions a run on an emulated {}. These are not cycles\n",
             report["instructions"].dump(), target.name);
  fmt::print("flash {}, RAM {}, of which stack {}\n", format_bytes(report["flash_bytes"]),
             format_bytes(report["ram_bytes"]), format_bytes(report["stack_bytes"]));
  if (report.contains("profile")) print_profile(report, "instructions", 0);
}

}  // namespace

int bench_command(const Flags& flags) {
  Flags with_random = flags;
  with_random.random = true;

  const double mib_at_start = peak_resident_mib();
  const Stopwatch importing;
  const auto session = load_session(flags.model, flags);
  const double import_seconds = importing.seconds();
  const Options& options = session->options();
  const bool can_profile =
      options.target == &kernels::kDefaultProfile || board_for(*options.target);
  if (flags.profile && (options.backend != BackendKind::interpreter || !can_profile)) {
    throw UsageError("--profile needs --backend interpreter, or a Cortex-M --target");
  }
  const Feeds feeds = gather_feeds(*session, with_random);

  about(printable(flags.model), [&] {
    const Stopwatch compiling;
    const auto streaming = session->specialize_for(feeds)->signature.streaming;
    const double load_ms = (import_seconds + compiling.seconds()) * 1e3;
    Workload workload(session, feeds);
    const double memory_mib = peak_resident_mib() - mib_at_start;
    const std::optional<std::int64_t> past = workload.settle_past();
    if (past) note(fmt::format("each run starts with {} positions of state", *past));

    // An emulator's counts are those of the first run, and its times say nothing of a board.
    const auto* const board = dynamic_cast<const BoardExecutable*>(&workload.executable());
    const Report costs = board ? board_report(*board, flags.profile) : Report::object();
    if (board && !flags.json) return print_board_costs(costs, *options.target);
    const double seconds = board ? 0 : flags.seconds;
    const bool is_elsewhere = board || dynamic_cast<NodeExecutable*>(&workload.executable());

    workload.time(seconds * kWarmUpShare);
    std::vector<double> times = workload.time(seconds);
    std::ranges::sort(times);
    Report report = {
        {"median_us", times[times.size() / 2]},
        {"p99_us", times[times.size() * 99 / 100]},
        {"min_us", times.front()},
        {"mean_us", std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())},
        {"load_ms", load_ms},
        {"memory_mib", memory_mib},
        {"runs", times.size()},
        {"isa", is_elsewhere ? std::string(options.target->name)
                             : std::string(session->backend().kernels().isa())},
        {"threads", options.threads}};
    report.update(costs);
    if (options.streams > 0) report["streams"] = options.streams;
    if (past) report["past_positions"] = *past;
    if (streaming) report["streaming"] = streaming_report(*streaming);
    // Timing each call slows a run, so the profile has runs of its own.
    if (flags.profile && !board) {
      report.update(profile_report(profile_calls(workload, seconds / 2), "us"));
    }
    flags.json ? print_json(report) : print_timings(report, streaming);
  });
  return kExitSuccess;
}

}  // namespace nnc
