// Cuts a recording or a long tensor into the frames that one input takes.
//
// Audio, raw and row-major .npy files are read piece by piece, so memory does not grow with their
// length. Other files are read whole.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "driver/tensors/audio.h"
#include "driver/tensors/tensor_file.h"

namespace nnc {

// How many steps a frame has, where the input leaves that open.
struct Hop {
  std::optional<std::int64_t> steps{};
  bool is_all_by_default = false;  // and otherwise, `steps` must be given
};

class FrameReader {
 public:
  // Not a literal, nor a sequence.
  static bool can_read(const std::string& file_or_literal, const Declaration& input);

  // With an `axis`, the data is the input's whole sequence along it. Without one, time is
  //  - a new first axis, if the data has one axis more than the input;
  //  - the input's last axis that is not 1, if the data is a plain list of samples;
  //  - else the axis on which the shapes differ, or the last long one that the input leaves open.
  FrameReader(const std::string& path, const Declaration& input, std::optional<std::size_t> axis,
              const Hop& hop, const ReadSettings& settings);

  // Whether there is no such axis. Then `frame` is all of the data, and the same in every step.
  bool is_single_frame() const { return is_single_frame_; }

  // Reads the next frame, and is false at the end. The last frame is padded with zeros.
  bool advance();
  const Tensor& frame() const { return frame_; }

  const std::string& input_name() const { return input_name_; }
  std::int64_t hop() const { return hop_; }
  std::int64_t steps_read() const { return steps_read_; }
  std::optional<std::int64_t> length() const { return length_; }  // unknown for a pipe
  const std::optional<AudioFormat>& audio() const { return source_.audio; }

  // Data that may be too long to hold.
  struct Source {
    DType dtype = DType::float32;
    std::optional<Extents> extents{};  // absent for samples of unknown number
    std::optional<AudioFormat> audio{};
    // Copies elements from a row-major position on, and gives how many there were.
    std::function<std::int64_t(std::int64_t first, std::int64_t count, std::byte* to)> read{};
    std::shared_ptr<const StringTable> strings{};  // what elements that are strings stand for
  };

 private:
  // Gives the extents of a frame.
  Extents plan_frames(const Shape& shape, std::optional<std::size_t> axis, const Hop& hop);

  Source source_;
  std::string input_name_;
  std::string place_;
  DType dtype_ = DType::float32;
  bool is_single_frame_ = false;

  // The source is [rows, length, step_size], and a frame is [rows, hop, step_size].
  std::int64_t rows_ = 1;
  std::optional<std::int64_t> length_;
  std::int64_t step_size_ = 1;
  std::int64_t hop_ = 1;

  std::int64_t steps_read_ = 0;
  Tensor unconverted_;
  Tensor frame_;
};

}  // namespace nnc
