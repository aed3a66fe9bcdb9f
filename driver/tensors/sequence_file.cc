#include "driver/tensors/sequence_file.h"

#include <cerrno>
#include <cstring>

#include "driver/tensors/npy.h"

namespace nnc {
namespace {

constexpr std::size_t kBlockBytes = 1 << 20;

void expect_success(bool succeeded) {
  if (!succeeded) invalid("cannot use a temporary file: {}", std::strerror(errno));
}

}  // namespace

void SequenceFile::append(const Tensor& piece) {
  const Tensor wide = widen_for_npy(piece);
  const std::int64_t before = extents_.empty() ? 0 : extents_[axis_];
  dtype_ = wide.dtype();
  extents_ = wide.extents();
  extents_[axis_] += before;
  if (wide.size() == 0) return;

  rows_.resize(product(std::span(extents_).first(axis_)));
  const std::string_view bytes = bytes_of(wide);
  const std::size_t width = bytes.size() / rows_.size();
  for (std::size_t row = 0; row < rows_.size(); ++row)
    rows_[row] += bytes.substr(row * width, width);
  if (rows_[0].size() * rows_.size() >= kBlockBytes) spill();
}

void SequenceFile::spill() {
  if (!spool_) spool_.reset(std::tmpfile());
  expect_success(spool_ != nullptr);
  spilled_.push_back(rows_[0].size());
  for (std::string& row : rows_) {
    expect_success(std::fwrite(row.data(), 1, row.size(), spool_.get()) == row.size());
    row.clear();
  }
}

void SequenceFile::write_to(OutputFile& file) {
  file.write(npy_header(dtype_, extents_));
  std::string stretch;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    std::size_t block_start = 0;
    for (const std::size_t width : spilled_) {
      stretch.resize(width);
      expect_success(
          fseeko(spool_.get(), static_cast<off_t>(block_start + row * width), SEEK_SET) == 0 &&
          std::fread(stretch.data(), 1, width, spool_.get()) == width);
      file.write(stretch);
      block_start += width * rows_.size();
    }
    file.write(rows_[row]);
  }
}

}  // namespace nnc
