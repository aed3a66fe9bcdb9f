// nnc stream: runs a model frame by frame, in memory that does not grow with the input.

#include <algorithm>
#include <cmath>
#include <set>

#include "core/output_binding.h"
#include "driver/commands/commands.h"
#include "driver/commands/frame_feeds.h"
#include "driver/commands/recording.h"
#include "driver/commands/reports.h"
#include "driver/tensors/growing_tensors.h"
#include "driver/tensors/json.h"
#include "interpreter/streamer.h"

namespace nnc {
namespace {

template <class Real>
std::optional<double> first_nonfinite(std::span<const Real> values) {
  const auto found = std::ranges::find_if(values, [](Real value) { return !std::isfinite(value); });
  return found == values.end() ? std::nullopt : std::optional<double>(*found);
}

std::optional<double> first_nonfinite(const Tensor& tensor) {
  if (tensor.dtype() == DType::float32) return first_nonfinite(tensor.as<float>());
  return is_float(tensor.dtype()) ? first_nonfinite<double>(tensor.to_doubles()) : std::nullopt;
}

// Tells the user of the first frame in which each tensor is not finite.
class NonFiniteWatch {
 public:
  void look(const FrameFeeds& inputs, const Signature& signature, const std::vector<Data>& results,
            ProgressBar& bar) {
    std::vector<std::string> findings;
    const auto look_at = [&](std::string_view role, const std::string& name, const Tensor& tensor) {
      const std::optional<double> value = first_nonfinite(tensor);
      if (!value || !reported_.emplace(role, name).second) return false;
      findings.push_back(fmt::format("{} {} holds {}", role, quote(name),
                                     std::isnan(*value) ? "NaN" : "an infinity"));
      return true;
    };
    for (const FrameReader& input : inputs.readers())
      look_at("input", input.input_name(), input.frame());
    bool reaches_state = false;
    for (int port = 0; port < std::ssize(results); ++port) {
      if (results[port].structure != Structure::tensor) continue;
      const bool is_state = signature.is_state_output(port);
      const bool is_new = look_at(is_state ? "state" : "output", signature.outputs[port].name,
                                  results[port].tensor());
      reaches_state |= is_new && is_state;
    }
    if (findings.empty()) return;
    bar.erase();
    note(fmt::format("{}: {}.{} --refuse-nonfinite refuses such a frame", inputs.place(),
                     abridged(findings), reaches_state ? " Later frames carry it on." : ""));
  }

 private:
  std::set<std::pair<std::string_view, std::string>> reported_;
};

// Where the outputs go: to a line on standard output for each frame, a folder or a recording.
class StreamResults {
 public:
  StreamResults(const std::string& destination, const Session& session, FrameFeeds& inputs)
      : named_outputs_(std::ssize(output_names(session.model(), session.options()))) {
    if (Recording::is_named_by(destination)) {
      recording_.emplace(destination, session, inputs);
    } else if (!destination.empty()) {
      saved_.emplace(destination);
      if (format_of(destination) == FileFormat::audio) {
        note(
            fmt::format("{} is a folder: -o writes sound only to a .wav file", quote(destination)));
      }
    }
    if (const auto& stft = session.options().stft) {
      note(stft_summary(*stft) + (recording_ ? ", which the recording leaves out" : ""));
    }
  }

  // Saved outputs are printed only if there is just one value.
  void add_frame(const Signature& signature, const std::vector<Data>& results, std::int64_t frame,
                 const std::string& time, ProgressBar& bar) {
    if (recording_) return recording_->add_frame(signature, results);
    std::vector<const Tensor*> tensors;
    for (int port = 0; port < std::ssize(results); ++port) {
      if (!is_shown(signature, port)) continue;
      const std::string& name = signature.outputs[port].name;
      if (results[port].structure != Structure::tensor) {
        unsupported("cannot stream output {}, which is not a tensor", quote(name));
      }
      tensors.push_back(&results[port].tensor());
      if (saved_) saved_->stack(name, frame, *tensors.back());
    }
    if (tensors.empty() && !signature.growths.empty()) {
      invalid("there is nothing to show, since state that grows is left out; add --output NAME");
    }
    if (!saved_ || (tensors.size() == 1 && tensors[0]->size() == 1)) print(time, tensors, bar);
  }

  // Takes the next steps of each output, under --stream.
  void add_pieces(const Streamer& streamer, const Streamer::Pieces& pieces, const std::string& time,
                  ProgressBar& bar) {
    if (recording_) return recording_->add_piece(streamer.signature(), pieces);
    std::vector<const Tensor*> tensors;
    for (std::size_t port = 0; port < pieces.size(); ++port) {
      if (pieces[port].structure == Structure::none) continue;
      const auto& track = streamer.plan().outputs[port];
      tensors.push_back(&pieces[port].tensor());
      if (!saved_) continue;
      saved_->append(streamer.signature().outputs[port].name, *tensors.back(),
                     track ? track->axis : 0);
    }
    if (!saved_) print(time, tensors, bar);
  }

  void skip_frame() {
    if (recording_) recording_->add_silent_frame();
  }

  void end_frames(std::int64_t count) {
    if (saved_) saved_->extend_stacks(count);
  }

  void finish() {
    if (saved_) saved_->save();
    if (recording_) recording_->save();
  }

 private:
  // State is left out, unless the model gives nothing else.
  bool is_shown(const Signature& signature, int port) const {
    if (!signature.is_state_output(port)) return true;
    return signature.gives_only_state() && port < named_outputs_ &&
           !signature.growth_of_output(port);
  }

  static void print(const std::string& time, const std::vector<const Tensor*>& tensors,
                    ProgressBar& bar) {
    std::vector<std::string> values;
    for (const Tensor* tensor : tensors) {
      std::ranges::move(element_texts(*tensor), std::back_inserter(values));
    }
    if (values.empty()) return;
    bar.make_room();
    fmt::print("{} {}\n", time, join(values, " "));
  }

  std::int64_t named_outputs_;  // the ports after these are state that the options added
  std::optional<GrowingTensors> saved_;
  std::optional<Recording> recording_;
};

void stream_sequence(Streamer streamer, FrameFeeds& inputs, StreamResults& outputs,
                     const std::string& model) {
  ProgressBar bar;
  NonFiniteWatch watch;
  std::int64_t calls = 0;
  const auto take = [&](const Streamer::Pieces& pieces) {
    const Streaming& plan = streamer.plan();
    if (calls == 0) note(to_string(plan));
    const std::int64_t step = std::max<std::int64_t>(calls++ * plan.steps - plan.delay, 0);
    watch.look(inputs, streamer.signature(), pieces, bar);
    outputs.add_pieces(streamer, pieces, inputs.time_at(step), bar);
  };
  while (inputs.advance()) {
    const std::int64_t steps = inputs.steps();
    take(about(fmt::format("{}, {}", model, inputs.place()),
               [&] { return streamer.push(inputs.feeds(), steps); }));
    inputs.forget_initial_state();
    inputs.show_progress(bar);
  }
  while (const auto pieces = about(model, [&] { return streamer.flush(); })) take(*pieces);
}

// Null if --refuse-nonfinite refuses the frame, and then `problem` says why.
const std::vector<Data>* run_frame(Runner& runner, const Feeds& feeds, std::string& problem) {
  try {
    return &runner.step(feeds);
  } catch (const RunFailure& failure) {
    if (failure.fault != Fault::nonfinite) throw;
    problem = failure.what();
    return nullptr;
  }
}

void stream_frames(Runner& runner, FrameFeeds& inputs, StreamResults& outputs,
                   const std::string& model) {
  constexpr std::int64_t kMostSkipsNamed = 10;
  ProgressBar bar;
  NonFiniteWatch watch;
  std::int64_t frame = 0;
  std::int64_t skipped = 0;
  for (std::string problem; inputs.advance(); ++frame) {
    const auto* results = about(fmt::format("{}, {}", model, inputs.place()),
                                [&] { return run_frame(runner, inputs.feeds(), problem); });
    if (results) {
      inputs.forget_initial_state();
      watch.look(inputs, runner.program().signature, *results, bar);
      outputs.add_frame(runner.program().signature, *results, frame, inputs.time(), bar);
    } else {
      outputs.skip_frame();
    }
    if (!results && ++skipped <= kMostSkipsNamed) {
      bar.erase();
      note(fmt::format("{} is skipped: {}", inputs.place(), problem));
    }
    inputs.show_progress(bar);
  }
  bar.erase();
  if (skipped == frame) invalid("{}: --refuse-nonfinite refused every frame", model);
  if (skipped > 0) note(fmt::format("skipped {} of {} frames", skipped, frame));
  outputs.end_frames(frame);
}

}  // namespace

int stream_command(const Flags& flags) {
  const auto session = load_session(flags.model, flags);
  FrameFeeds inputs(*session, flags);
  StreamResults outputs(flags.destination, *session, inputs);
  if (session->options().stream) {
    stream_sequence(Streamer(session), inputs, outputs, printable(flags.model));
  } else {
    Runner runner(session);
    stream_frames(runner, inputs, outputs, printable(flags.model));
  }
  outputs.finish();
  return kExitSuccess;
}

}  // namespace nnc
