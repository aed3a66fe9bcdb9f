// nnc calibrate: measures each tensor's range over all frames, and then, on a sample of them, how
// many bits it needs.

#include <algorithm>
#include <cmath>

#include "core/stft_model.h"
#include "driver/calibration/bit_widths.h"
#include "driver/calibration/frame_sample.h"
#include "driver/commands/commands.h"
#include "driver/commands/frame_feeds.h"
#include "interpreter/runner.h"
#include "io/files.h"
#include "settings/ranges_file.h"

namespace nnc {
namespace {

// Without the passes, every tensor of the model is there to be measured.
std::shared_ptr<const Session> measuring(const Session& session) {
  Options options = session.options();
  options.optimize = false;
  options.refuse_nonfinite = true;
  options.measures_ranges = true;
  return session.with_options(options);
}

void widen_ranges(Ranges& ranges, const Signature& signature, const std::vector<Data>& results) {
  for (std::size_t port = 0; port < results.size(); ++port) {
    const std::optional<std::string> name = measured_tensor(signature.outputs[port]);
    if (!name) continue;
    const std::span<const float> found = results[port].tensor().as<float>();
    if (found[0] > found[1]) continue;  // the run did not reach it
    TensorRange& range = ranges.tensors.insert({*name, {found[0], found[1]}}).first->second;
    range.min = std::min(range.min, found[0]);
    range.max = std::max(range.max, found[1]);
    // Such as a mask of infinities.
    if (!std::isfinite(found[0]) || !std::isfinite(found[1])) range.bits = TensorRange::kFloatBits;
  }
}

std::string in_decibels(double noise) {
  return noise == 0 ? "exact" : fmt::format("{:.1f} dB", -10 * std::log10(noise));
}

void report(const Ranges& ranges, const Trials& trials, const Signature& signature) {
  std::map<int, int> counts;
  for (const auto& [name, range] : ranges.tensors) ++counts[range.bits.value_or(0)];
  fmt::print("tensors: {} in 8 bits, {} in 16, {} kept in float32\n", counts[8], counts[16],
             counts[TensorRange::kFloatBits]);
  const Noise noise = trials.against_float(trials.run(ranges));
  const Noise of_weights = trials.against_float(trials.run(Ranges{}));
  Table rows{{"against float32", "--ranges", "--weights int8"}};
  for (std::size_t port = 0; port < noise.size(); ++port) {
    rows.push_back({printable(signature.outputs[port].name), in_decibels(noise[port]),
                    in_decibels(of_weights[port])});
  }
  print_table(rows);
}

}  // namespace

int calibrate_command(const Flags& flags) {
  const auto model = read_model(flags.model, flags);
  const auto session = open_session(model, flags);
  if (!session->options().gradients.of.empty())
    throw UsageError("--grad: integers have no gradients, so there is nothing to calibrate");

  Ranges ranges;
  Runner runner(measuring(*session));
  Signature signature;
  std::optional<FrameSample> sample;
  const std::int64_t frames = for_each_frame(*session, flags, [&](const Feeds& feeds) {
    const std::vector<Data>& results = runner.run(feeds);
    widen_ranges(ranges, runner.program().signature, results);
    if (!sample) {
      const Graph graph = specialize(session->model(), session->options(), &feeds);
      signature = graph.signature;
      sample = sample_for(graph);
    }
    sample->offer(feeds);
  });
  OutputFile(flags.destination).close();  // fails now, and not after the trials
  fmt::print("frames: {}\n", frames);

  about(printable(flags.model), [&] {
    const Trials trials(session, sample.value().frames());
    choose_bit_widths(ranges, trials, flags.snr);
    const std::optional<Options::Stft>& stft = session->options().stft;
    write_file(flags.destination,
               format_ranges(stft ? without_stft(ranges, *stft) : ranges, *model));
    report(ranges, trials, signature);
  });
  return kExitSuccess;
}

}  // namespace nnc
