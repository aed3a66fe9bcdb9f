// Joins the pieces of some tensors into .npy files, in memory that does not grow with them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/files.h"
#include "runtime/tensor.h"

namespace nnc {

// A .npy file is row-major, so unless the pieces join along the first axis no byte has its place
// before the length is known. They therefore wait in one scratch file, in blocks that hold a
// stretch of each row. That file has no name, so even a killed run leaves nothing behind.
class GrowingTensors {
 public:
  explicit GrowingTensors(std::string directory);

  void append(const std::string& name, const Tensor& piece, int axis);
  // Puts it at a position on a new first axis. Positions that are left out hold NaN, or else zero.
  void stack(const std::string& name, std::int64_t position, const Tensor& frame);
  void extend_stacks(std::int64_t length);
  void save();

 private:
  struct Block {
    std::int64_t offset;
    std::int64_t row_bytes;
  };
  struct Growing {
    DType dtype = DType::float32;
    Extents extents{};
    std::vector<std::string> rows{};  // of the block being gathered
    std::vector<Block> blocks{};
    std::shared_ptr<StringTable> strings{};  // whose numbers the rows hold
  };

  void extend_stack(const std::string& name, std::int64_t length);
  void spill();
  void write(const Growing& tensor, OutputFile& file) const;

  std::string directory_;
  File scratch_;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t gathered_bytes_ = 0;
  std::map<std::string, Growing> tensors_;
};

}  // namespace nnc
