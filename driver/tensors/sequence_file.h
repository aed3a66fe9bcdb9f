// Joins pieces of a tensor along one axis into a .npy file, in memory that does not grow with them.
#pragma once

#include <string>
#include <vector>

#include "io/files.h"
#include "runtime/tensor.h"

namespace nnc {

// The file is row-major, so unless time comes first no byte has its place before the length is
// known. Pieces therefore wait in a temporary file, in blocks that hold a stretch of each row.
class SequenceFile {
 public:
  explicit SequenceFile(int axis) : axis_(axis) {}

  void append(const Tensor& piece);
  void write_to(OutputFile& file);

 private:
  void spill();

  int axis_;
  DType dtype_ = DType::float32;
  Extents extents_;
  std::vector<std::string> rows_;  // the block being gathered
  File spool_;
  std::vector<std::size_t> spilled_;  // for each block, the bytes in one of its rows
};

}  // namespace nnc
