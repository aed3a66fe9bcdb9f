#include "driver/commands/recording.h"

#include <algorithm>

#include "core/input_binding.h"
#include "driver/tensors/conversion.h"

namespace nnc {
namespace {

const FrameReader& find_recorded_input(const Session& session, const FrameFeeds& inputs) {
  const Options& options = session.options();
  for (const FrameReader& reader : inputs.readers()) {
    if (!reader.audio() || (options.stft && reader.input_name() != options.stft->input)) continue;
    const Declaration input = as_fed(find_input(session.model(), reader.input_name()), options);
    if (const auto advice = advice_on_spectrum(input); advice && !options.stft) {
      invalid("input {}: {}", quote(input.name), *advice);
    }
    return reader;
  }
  invalid("-o: a WAV file takes its rate and length from a recording, but no input is one");
}

}  // namespace

bool Recording::is_named_by(const std::string& destination) {
  return extension(destination) == "wav" && !is_directory(destination);
}

Recording::Recording(const std::string& path, const Session& session, FrameFeeds& inputs)
    : options_(session.options()),
      source_(find_recorded_input(session, inputs)),
      file_(path, source_.audio().value()),
      position_(options_.stft ? -options_.stft->delay() : 0) {
  inputs.append_silence(-position_);
}

int Recording::find_port(const Signature& signature) const {
  std::vector<int> ports;
  for (int port = 0; port < std::ssize(signature.outputs); ++port) {
    const bool is_other = options_.stft && signature.outputs[port].name != options_.stft->output;
    if (!is_other && !signature.is_state_output(port)) ports.push_back(port);
  }
  if (ports.size() == 1) return ports[0];
  invalid("-o: a WAV file holds one output, but there are {}; choose it with --output",
          ports.size());
}

void Recording::add_frame(const Signature& signature, const std::vector<Data>& results) {
  const int port = find_port(signature);
  const std::string& name = signature.outputs[port].name;
  const Tensor& samples = results[port].tensor();
  if (samples.size() != source_.hop()) {
    invalid("-o: a WAV file needs {} samples a frame, but output {} is {}; give -o a folder",
            source_.hop(), quote(name), to_string(samples));
  }
  append(name, samples);
}

void Recording::add_piece(const Signature& signature, const std::vector<Data>& pieces) {
  const int port = find_port(signature);
  const std::string& name = signature.outputs[port].name;
  const std::optional<Streaming::Track>& track = signature.streaming->outputs[port];
  if (!track || track->steps != source_.hop()) {
    invalid("-o: output {} does not have a sample for each that goes in; give -o a folder",
            quote(name));
  }
  append(name, pieces[port].tensor());
}

void Recording::add_silent_frame() { append(std::vector<float>(source_.hop())); }

void Recording::append(const std::string& name, const Tensor& samples) {
  const auto long_axes = std::ranges::count_if(samples.extents(), [](auto n) { return n > 1; });
  if (long_axes > 1 || !is_float(samples.dtype())) {
    invalid("-o: a WAV file holds one row of floats, but output {} is {}; give -o a folder",
            quote(name), to_string(samples));
  }
  append(convert(samples, DType::float32).as<float>());
}

void Recording::append(std::span<const float> samples) {
  const auto index_of = [&](std::int64_t position) {
    return samples.begin() + std::clamp<std::int64_t>(position - position_, 0, std::ssize(samples));
  };
  file_.write({index_of(0), index_of(source_.steps_read())});
  position_ += std::ssize(samples);
}

void Recording::save() {
  // A model over a whole sequence may give fewer samples than it took.
  while (position_ < source_.steps_read()) add_silent_frame();
  file_.save();
}

}  // namespace nnc
