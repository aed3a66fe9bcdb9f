// One channel of a recording, as float32 samples in [-1, 1), read in order.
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

struct AudioFormat {
  int rate = 0;          // in Hz
  bool is_deep = false;  // its samples have more than 16 bits
};

class AudioReader {
 public:
  // The path `-` is standard input. A file of several channels needs `channel`.
  AudioReader(const std::string& path, std::optional<int> channel);

  AudioFormat format() const { return {rate_, is_deep_}; }
  // Unknown for a pipe.
  std::optional<std::int64_t> length() const { return length_; }

  // Gives how many samples it read, which is fewer than asked for only at the end. If that comes
  // before the header says, it warns.
  std::int64_t read(std::span<float> samples);
  Tensor read_all();

 private:
  void warn_of_missing_end(std::int64_t samples);

  std::string path_;
  File file_;
  std::shared_ptr<void> sound_;
  int rate_ = 0;
  bool is_deep_ = false;
  int channels_ = 1;
  int channel_ = 0;
  std::optional<std::int64_t> length_;
  std::int64_t promised_ = 0;  // samples, by the header
  std::int64_t position_ = 0;
  std::vector<float> interleaved_;
};

}  // namespace nnc
