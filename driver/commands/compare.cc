// nnc compare: what a narrow model loses against float32, on the user's data.

#include <algorithm>

#include "cpp_backend/board_backend.h"
#include "driver/calibration/frame_sample.h"
#include "driver/calibration/loss.h"
#include "driver/calibration/noisy_layers.h"
#include "driver/commands/commands.h"
#include "driver/commands/drawings.h"
#include "driver/commands/frame_feeds.h"
#include "driver/commands/loss_report.h"
#include "driver/commands/timing.h"
#include "io/files.h"

namespace nnc {
namespace {

Report outputs_report(const std::vector<Loss>& losses, const Signature& signature) {
  Report outputs = Report::array();
  for (int port = 0; port < std::ssize(losses); ++port) {
    outputs.push_back({{"name", signature.outputs[port].name},
                       {"state", signature.is_state_output(port)},
                       {"snr_db", losses[port].decibels()},
                       {"max_error", losses[port].largest_error()}});
  }
  return outputs;
}

// Each trial is another program, so this machine's interpreter runs them whatever the backend.
Report layers_report(const std::shared_ptr<const Model>& model, Flags flags,
                     const std::vector<Feeds>& frames) {
  constexpr std::size_t kLayersListed = 8;
  std::erase_if(flags.settings, [](const Setting& setting) {
    return setting.name == "backend" || setting.name == "target";
  });
  Report layers = Report::array();
  for (const auto& [name, decibels] :
       noisiest_layers(*open_session(model, flags), frames, kLayersListed)) {
    layers.push_back({{"name", name}, {"snr_db", decibels}});
  }
  return layers;
}

Report cost_report(Runner& runner, const std::vector<Feeds>& frames) {
  constexpr double kSeconds = 0.2;
  // State that grows may be full by now, and only the first frame is sure to fit an empty one.
  const bool grows = !runner.program().signature.growths.empty();
  const Feeds& frame = grows ? frames.front() : frames.back();
  if (grows) runner.reset();
  runner.hold_lengths();
  runner.run(frame);
  std::int64_t parameter_bytes = 0;
  for (const Tensor& constant : runner.program().constants) parameter_bytes += constant.byte_size();
  Report costs = {{"parameter_bytes", parameter_bytes},
                  {"scratch_bytes", runner.program().arena_size}};
  if (const auto* board = dynamic_cast<const BoardExecutable*>(&runner.executable())) {
    costs["instructions"] = board->costs().instructions;
  } else {
    std::vector<double> times = time_runs(runner, frame, kSeconds);
    std::ranges::sort(times);
    costs["median_us"] = times[times.size() / 2];
  }
  return costs;
}

}  // namespace

int compare_command(const Flags& flags) {
  const auto model = read_model(flags.model, flags);
  const auto session = open_session(model, flags);
  if (session->options().weights == DType::float32) {
    throw UsageError("there is nothing to compare: add --weights int8|f16|bf16 or --ranges FILE");
  }
  const Options wide_options = in_float32(session->options());
  Runner narrow(session), wide(session->with_options(wide_options));
  std::vector<Loss> losses;
  std::optional<FrameSample> sample;
  const std::int64_t frames = for_each_frame(*session, flags, [&](const Feeds& feeds) {
    add_losses(losses, narrow.run(feeds), wide.run(feeds));
    if (!sample) sample = sample_for(specialize(session->model(), wide_options, &feeds));
    sample->offer(feeds);
  });

  const std::vector<Feeds>& sampled = sample.value().frames();
  const Report report = about(printable(flags.model), [&] {
    return Report{{"frames", frames},
                  {"outputs", outputs_report(losses, wide.program().signature)},
                  {"layer_frames", sampled.size()},
                  {"layers", layers_report(model, flags, sampled)},
                  {"float32", cost_report(wide, sampled)},
                  {"narrow", cost_report(narrow, sampled)}};
  });
  flags.json ? print_json(report) : print_loss_tables(report);
  if (!flags.destination.empty()) {
    write_drawing(loss_chart(base_name(flags.model), report), flags.destination);
  }
  return kExitSuccess;
}

}  // namespace nnc
