// nnc stream: runs a model frame by frame, in memory that does not grow with the input.

#include <algorithm>

#include "core/input_binding.h"
#include "driver/commands/commands.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "driver/tensors/frames.h"
#include "driver/tensors/json.h"
#include "driver/tensors/npy.h"
#include "driver/tensors/sequence_file.h"
#include "interpreter/streamer.h"
#include "io/files.h"

namespace nnc {
namespace {

// The inputs of each step: a frame of those that are long, and the whole of the others.
class FrameFeeds {
 public:
  FrameFeeds(const Session& session, const Flags& flags)
      : session_(session), random_(flags.random) {
    const Options& options = session.options();
    const ReadSettings settings{options.limits, flags.channel};
    for (const auto& [input, file_or_literal] : given_inputs(session, flags)) {
      std::optional<FrameReader> reader;
      const std::optional<std::size_t> axis =
          streamed_axis(find_input(session.model(), input.name), options);
      if (options.stream ? axis.has_value() : !is_state(input, options)) {
        reader = FrameReader::open(file_or_literal, input, axis, flags.hop, settings);
      }
      if (!reader) {
        has_single_chunk_ |= axis.has_value();
        feeds_[input.name] = read_input(file_or_literal, input, settings);
        continue;
      }
      if (const auto rate = reader->rate()) {
        note(fmt::format("{} is sampled at {} Hz", quote(file_or_literal), *rate));
      }
      readers_.push_back(std::move(*reader));
    }
  }

  // False at the end. Without a long input there is one step.
  bool advance() {
    if (!read_frames()) return false;
    if (frames_++ == 0) {
      complete_feeds(session_, random_, feeds_);
    } else {
      // State that was given is only where it starts.
      for (const auto& [input, output] : session_.options().states) feeds_.erase(input);
    }
    return true;
  }

  const Feeds& feeds() const { return feeds_; }

  // How many steps of the frame are not padding, under --stream.
  std::int64_t steps() const {
    const std::int64_t hop = session_.options().stream->steps;
    if (readers_.empty()) return hop;
    if (has_single_chunk_) {
      invalid("input {} is not as long as the others, which have {} steps",
              quote(readers_[0].input_name()), hop);
    }
    for (const FrameReader& reader : readers_) {
      if (reader.steps_read() == readers_[0].steps_read()) continue;
      invalid("inputs {} and {} differ in length", quote(readers_[0].input_name()),
              quote(reader.input_name()));
    }
    return readers_[0].steps_read() - (frames_ - 1) * readers_[0].hop();
  }

  // Where the frame starts: in seconds for audio, and else in steps.
  std::string time() const {
    return readers_.empty() ? "0" : time_at((frames_ - 1) * readers_[0].hop());
  }

  std::string time_at(std::int64_t step) const {
    const std::optional<int> rate = readers_.empty() ? std::nullopt : readers_[0].rate();
    if (!rate) return std::to_string(step);
    const bool is_whole_milliseconds = readers_[0].hop() * 1000 % *rate == 0;
    return fmt::format("{:.{}f}", static_cast<double>(step) / *rate, is_whole_milliseconds ? 3 : 6);
  }

  void show_progress(ProgressBar& bar) const {
    if (const auto length = readers_.empty() ? std::nullopt : readers_[0].length()) {
      bar.show(static_cast<double>(readers_[0].steps_read()) / static_cast<double>(*length));
    }
  }

 private:
  bool read_frames() {
    const FrameReader* ended = nullptr;
    const FrameReader* going = nullptr;
    for (FrameReader& reader : readers_) {
      (reader.advance() ? going : ended) = &reader;
      feeds_[reader.input_name()] = reader.frame();
    }
    if (ended != nullptr && frames_ == 0) invalid("input {} is empty", quote(ended->input_name()));
    if (ended != nullptr && going != nullptr) {
      invalid("input {} ends after {} frames, but input {} goes on", quote(ended->input_name()),
              frames_, quote(going->input_name()));
    }
    return readers_.empty() ? frames_ == 0 : ended == nullptr;
  }

  const Session& session_;
  bool random_;
  bool has_single_chunk_ = false;
  std::vector<FrameReader> readers_;
  Feeds feeds_;
  std::int64_t frames_ = 0;
};

// One output's frames, stacked on a new first axis of a growing .npy file.
class StackedFile {
 public:
  StackedFile(OutputFolder& folder, std::string name)
      : name_(std::move(name)), file_(&folder.open(safe_file_name(name_) + ".npy")) {}

  void append(const Tensor& tensor) {
    const Tensor frame = widen_for_npy(tensor);
    if (frames_ == 0) {
      dtype_ = frame.dtype();
      extents_ = frame.extents();
      write_header();
    } else if (frame.extents() != extents_) {
      invalid("cannot stack output {}: its shape is {} at first, and {} in frame {}", quote(name_),
              to_string(extents_), to_string(frame.extents()), frames_);
    }
    file_->write(bytes_of(frame));
    ++frames_;
  }

  void finish() {
    file_->rewind();
    write_header();
  }

 private:
  void write_header() {
    Extents stacked = extents_;
    stacked.insert(stacked.begin(), frames_);
    file_->write(npy_header(dtype_, stacked));
  }

  std::string name_;
  OutputFile* file_;
  DType dtype_ = DType::float32;
  Extents extents_;
  std::int64_t frames_ = 0;
};

// Takes the outputs that are not state: it prints them, or saves them in a folder.
class FrameResults {
 public:
  explicit FrameResults(const std::string& directory) {
    if (!directory.empty()) folder_.emplace(directory);
  }

  // Gives the values to print. Those that are saved are printed only if there is just one.
  std::vector<std::string> add(const Signature& signature, const std::vector<Data>& results) {
    std::vector<const Tensor*> tensors;
    for (int port = 0; port < std::ssize(results); ++port) {
      if (signature.is_state_output(port)) continue;
      const std::string& name = signature.outputs[port].name;
      if (results[port].structure != Structure::tensor) {
        unsupported("cannot stream output {}, which is not a tensor", quote(name));
      }
      if (folder_ && files_.size() == tensors.size()) files_.emplace_back(*folder_, name);
      if (folder_) files_[tensors.size()].append(results[port].tensor());
      tensors.push_back(&results[port].tensor());
    }

    std::vector<std::string> values;
    if (folder_ && (tensors.size() != 1 || tensors[0]->size() != 1)) return values;
    for (const Tensor* tensor : tensors) {
      std::ranges::move(element_texts(*tensor), std::back_inserter(values));
    }
    return values;
  }

  void finish() {
    for (StackedFile& file : files_) file.finish();
    if (folder_) folder_->commit();
  }

 private:
  std::optional<OutputFolder> folder_;
  std::vector<StackedFile> files_;
};

// Takes the pieces of a model's outputs under --stream: it prints them, or joins them in a folder.
class SequenceResults {
 public:
  SequenceResults(const std::string& directory, const Streamer& streamer, const FrameFeeds& inputs)
      : streamer_(streamer), inputs_(inputs) {
    if (!directory.empty()) folder_.emplace(directory);
  }

  void add(const Streamer::Pieces& pieces, ProgressBar& bar) {
    const Streaming& plan = streamer_.plan();
    if (calls_ == 0) note(to_string(plan));
    std::vector<std::string> values;
    for (std::size_t port = 0; port < pieces.size(); ++port) {
      if (pieces[port].structure == Structure::none) continue;
      const Tensor& piece = pieces[port].tensor();
      if (!folder_) {
        std::ranges::move(element_texts(piece), std::back_inserter(values));
      } else if (plan.outputs[port]) {
        files_.try_emplace(port, plan.outputs[port]->axis).first->second.append(piece);
      } else {
        folder_->write(file_name(port), to_npy(piece));
      }
    }
    const std::int64_t step = std::max<std::int64_t>(calls_++ * plan.steps - plan.delay, 0);
    if (values.empty()) return;
    bar.make_room();
    fmt::print("{} {}\n", inputs_.time_at(step), join(values, " "));
  }

  void finish() {
    for (auto& [port, file] : files_) file.write_to(folder_->open(file_name(port)));
    if (folder_) folder_->commit();
  }

 private:
  std::string file_name(std::size_t port) const {
    return safe_file_name(streamer_.signature().outputs[port].name) + ".npy";
  }

  const Streamer& streamer_;
  const FrameFeeds& inputs_;
  std::optional<OutputFolder> folder_;
  std::map<std::size_t, SequenceFile> files_;
  std::int64_t calls_ = 0;
};

void stream_sequence(Streamer streamer, FrameFeeds& inputs, const Flags& flags) {
  SequenceResults outputs(flags.destination, streamer, inputs);
  const std::string model = printable(flags.model);
  ProgressBar bar;
  while (inputs.advance()) {
    const std::int64_t steps = inputs.steps();
    outputs.add(about(model, [&] { return streamer.push(inputs.feeds(), steps); }), bar);
    inputs.show_progress(bar);
  }
  while (const auto pieces = about(model, [&] { return streamer.flush(); }))
    outputs.add(*pieces, bar);
  outputs.finish();
}

}  // namespace

int stream_command(const Flags& flags) {
  const auto session = load_session(flags.model, flags);
  FrameFeeds inputs(*session, flags);
  if (session->options().stream) {
    stream_sequence(Streamer(session), inputs, flags);
    return kExitSuccess;
  }
  FrameResults outputs(flags.destination);
  Runner runner(session);
  const std::string model = printable(flags.model);

  ProgressBar bar;
  while (inputs.advance()) {
    const auto* results = about(fmt::format("{}, frame at {}", model, inputs.time()),
                                [&] { return &runner.run(inputs.feeds()); });
    const std::vector<std::string> values = outputs.add(runner.program().signature, *results);
    if (!values.empty()) {
      bar.make_room();
      fmt::print("{} {}\n", inputs.time(), join(values, " "));
    }
    inputs.show_progress(bar);
  }
  outputs.finish();
  return kExitSuccess;
}

}  // namespace nnc
