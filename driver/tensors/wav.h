// One channel of a WAV file, as float32 samples in [-1, 1), read in order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/files.h"
#include "runtime/tensor.h"

namespace nnc {

class WavReader {
 public:
  // The path `-` is standard input. A file of several channels needs `channel`.
  WavReader(const std::string& path, std::optional<int> channel);

  int rate() const { return rate_; }
  // Unknown for a pipe.
  std::optional<std::int64_t> length() const { return length_; }

  // Gives how many samples it read, which is fewer than asked for only at the end.
  std::int64_t read(std::span<float> samples);
  Tensor read_all();

 private:
  File file_;
  std::shared_ptr<void> sound_;
  int rate_ = 0;
  int channels_ = 1;
  int channel_ = 0;
  std::optional<std::int64_t> length_;
  std::vector<float> interleaved_;
};

}  // namespace nnc
