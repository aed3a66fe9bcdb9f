// Writes one channel as a WAV file, in memory that does not grow with it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "driver/tensors/audio.h"
#include "io/files.h"

namespace nnc {

class WavWriter {
 public:
  WavWriter(std::string path, AudioFormat format);

  void write(std::span<const float> samples);
  // Replaces the file, which until then is as it was.
  void save();

 private:
  std::int64_t write_16_bits(std::span<const float> samples);

  std::string path_;
  AudioFormat format_;
  File scratch_;  // since the header holds the length
  std::shared_ptr<void> sound_;
  std::int64_t length_ = 0;
  std::int64_t clipped_ = 0;
};

}  // namespace nnc
