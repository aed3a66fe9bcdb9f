// `nnc stream -o clean.wav`: the samples that a model gives, in step with those that it was given.
#pragma once

#include <string>
#include <vector>

#include "driver/commands/frame_feeds.h"
#include "driver/tensors/wav_writer.h"

namespace nnc {

class Recording {
 public:
  // Whether -o names one. A folder of such a name stays a folder.
  static bool is_named_by(const std::string& destination);

  // Has `inputs` go on until the output's delay has passed.
  Recording(const std::string& path, const Session& session, FrameFeeds& inputs);

  // Each takes one call's results.
  void add_frame(const Signature& signature, const std::vector<Data>& results);
  void add_piece(const Signature& signature, const std::vector<Data>& pieces);
  void add_silent_frame();
  void save();

 private:
  int find_port(const Signature& signature) const;
  void append(const std::string& name, const Tensor& samples);
  void append(std::span<const float> samples);

  const Options& options_;
  const FrameReader& source_;
  WavWriter file_;
  std::int64_t position_;  // of the next sample, which is negative within the delay
};

}  // namespace nnc
