#include "driver/commands/frame_feeds.h"

#include "core/input_binding.h"

namespace nnc {

FrameFeeds::FrameFeeds(const Session& session, const Flags& flags, bool may_take_all)
    : session_(session), random_(flags.random), most_frames_(flags.steps) {
  const Options& options = session.options();
  const ReadSettings settings{options.limits, flags.reading};
  for (const auto& [input, file_or_literal] : given_inputs(session, flags)) {
    const std::optional<std::size_t> axis =
        streamed_axis(find_input(session.model(), input.name), options);
    const bool may_be_long = options.stream ? axis.has_value() : !is_state(input, options);
    if (!may_be_long || !FrameReader::can_read(file_or_literal, input)) {
      has_single_chunk_ |= axis.has_value();
      feeds_[input.name] = read_input(file_or_literal, input, settings);
      continue;
    }
    FrameReader reader(file_or_literal, input, axis, {flags.hop, may_take_all}, settings);
    if (const auto& format = reader.audio()) {
      note(fmt::format("{} is sampled at {} Hz", quote(file_or_literal), format->rate));
    }
    if (reader.is_single_frame()) {
      feeds_[input.name] = reader.frame();
    } else {
      readers_.push_back(std::move(reader));
    }
  }
}

bool FrameFeeds::advance() {
  if (frames_ == most_frames_ || !read_frames()) return false;
  if (frames_++ == 0) complete_feeds(session_, random_, feeds_);
  return true;
}

void FrameFeeds::forget_initial_state() {
  for (const auto& [input, output] : session_.options().states) feeds_.erase(input);
}

bool FrameFeeds::read_frames() {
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
  if (ended == nullptr) return !readers_.empty() || frames_ == 0 || most_frames_;
  return frames_ * ended->hop() < ended->steps_read() + silence_;
}

const AudioFormat* FrameFeeds::audio() const {
  return readers_.empty() || !readers_[0].audio() ? nullptr : &*readers_[0].audio();
}

std::int64_t FrameFeeds::steps() const {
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

std::string FrameFeeds::time() const {
  return time_at((frames_ - 1) * (readers_.empty() ? 1 : readers_[0].hop()));
}

std::string FrameFeeds::time_at(std::int64_t step) const {
  if (!audio()) return std::to_string(step);
  const int rate = audio()->rate;
  const bool is_whole_milliseconds = readers_[0].hop() * 1000 % rate == 0;
  return fmt::format("{:.{}f}", static_cast<double>(step) / rate, is_whole_milliseconds ? 3 : 6);
}

std::string FrameFeeds::place() const {
  return fmt::format("frame {}, at {}", frames_ - 1, audio() ? time() + " s" : "step " + time());
}

void FrameFeeds::show_progress(ProgressBar& bar) const {
  if (most_frames_) {
    bar.show(static_cast<double>(frames_) / static_cast<double>(*most_frames_));
  } else if (const auto length = readers_.empty() ? std::nullopt : readers_[0].length()) {
    bar.show(static_cast<double>(readers_[0].steps_read()) / static_cast<double>(*length));
  }
}

std::int64_t for_each_frame(const Session& session, const Flags& flags,
                            const std::function<void(const Feeds&)>& take) {
  const Options& options = session.options();
  const bool carries_nothing = options.states.empty() && options.contexts.empty();
  FrameFeeds inputs(session, flags, /*may_take_all=*/carries_nothing);
  ProgressBar bar;
  std::int64_t frames = 0;
  for (; inputs.advance(); ++frames) {
    if (options.stream) inputs.steps();  // refuses inputs that differ in length
    about(fmt::format("{}, {}", printable(flags.model), inputs.place()),
          [&] { take(inputs.feeds()); });
    inputs.forget_initial_state();
    inputs.show_progress(bar);
  }
  return frames;
}

}  // namespace nnc
