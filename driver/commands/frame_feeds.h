// The inputs of each step of `nnc stream`: a frame of the long ones, and the whole of the others.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/feeds.h"
#include "driver/system/console.h"
#include "driver/tensors/frames.h"

namespace nnc {

class FrameFeeds {
 public:
  // With `may_take_all`, an input of open size needs no --hop: its whole file is one frame.
  FrameFeeds(const Session& session, const Flags& flags, bool may_take_all = false);

  // Goes on for this many steps of zeros after the long inputs end.
  void append_silence(std::int64_t steps) { silence_ = steps; }
  // False at the end. Without a long input there is one step, or as many as --steps says.
  bool advance();
  // Drops the state that was given, which is only where the first run that succeeds starts.
  void forget_initial_state();
  const Feeds& feeds() const { return feeds_; }
  const std::vector<FrameReader>& readers() const { return readers_; }
  // How many steps of the frame are not padding, under --stream.
  std::int64_t steps() const;

  // Where the frame starts: in seconds for audio, and else in steps.
  std::string time() const;
  std::string time_at(std::int64_t step) const;
  std::string place() const;  // "frame 12, at 0.384 s"
  void show_progress(ProgressBar& bar) const;

 private:
  bool read_frames();
  const AudioFormat* audio() const;  // of the first long input, if it is a recording

  const Session& session_;
  bool random_;
  std::optional<std::int64_t> most_frames_;
  bool has_single_chunk_ = false;
  std::vector<FrameReader> readers_;
  Feeds feeds_;
  std::int64_t frames_ = 0;
  std::int64_t silence_ = 0;
};

// Hands `take` each frame that `nnc stream` would run with these flags, and gives their number. The
// feeds last until the next frame, and only the first has a state that was given. A Runner of any
// session of the model carries the rest. Errors name the model and the frame.
std::int64_t for_each_frame(const Session& session, const Flags& flags,
                            const std::function<void(const Feeds&)>& take);

}  // namespace nnc
