#include "driver/tensors/growing_tensors.h"

#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>

#include "driver/tensors/npy.h"
#include "driver/tensors/saved_tensors.h"

namespace nnc {
namespace {

constexpr std::int64_t kBlockBytes = 1 << 20;

std::string npy_name(const std::string& tensor) { return safe_file_name(tensor) + ".npy"; }

}  // namespace

GrowingTensors::GrowingTensors(std::string directory) : directory_(std::move(directory)) {
  make_directories(directory_);
  scratch_ = open_scratch_file(directory_);
}

void GrowingTensors::append(const std::string& name, const Tensor& piece, int axis) {
  Tensor wide = widen_for_npy(piece);
  const auto [entry, is_new] = tensors_.try_emplace(name, Growing{wide.dtype(), wide.extents()});
  Growing& tensor = entry->second;
  if (is_new) {
    refuse_if_read(join_path(directory_, npy_name(name)));  // now, and not after hours of work
    if (wide.dtype() == DType::string) tensor.strings = std::make_shared<StringTable>();
  } else {
    tensor.extents[axis] += wide.extents()[axis];
  }
  if (tensor.strings) {
    wide = Tensor(DType::int32, piece.extents());
    piece.intern_in(*tensor.strings, wide.as<StringCode>());
  }
  if (wide.size() == 0) return;

  tensor.rows.resize(product(std::span(tensor.extents).first(axis)));
  const std::string_view bytes = bytes_of(wide);
  const std::size_t width = bytes.size() / tensor.rows.size();
  for (std::size_t row = 0; row < tensor.rows.size(); ++row) {
    tensor.rows[row] += bytes.substr(row * width, width);
  }
  gathered_bytes_ += std::ssize(bytes);
  if (gathered_bytes_ >= kBlockBytes) spill();
}

void GrowingTensors::stack(const std::string& name, std::int64_t position, const Tensor& frame) {
  Extents extents = frame.extents();
  extents.insert(extents.begin(), 0);
  if (!tensors_.contains(name)) append(name, Tensor(frame.dtype(), extents), 0);
  const Extents& so_far = tensors_.at(name).extents;
  if (const Extents first(so_far.begin() + 1, so_far.end()); frame.extents() != first) {
    invalid("cannot stack output {}: its shape is {} at first, and {} in frame {}", quote(name),
            to_string(first), to_string(frame.extents()), position);
  }
  extend_stack(name, position);
  extents[0] = 1;
  append(name, frame.reshaped(extents), 0);
}

void GrowingTensors::extend_stack(const std::string& name, std::int64_t length) {
  const Growing& tensor = tensors_.at(name);
  if (tensor.extents[0] == length) return;
  Extents extents = tensor.extents;
  extents[0] = 1;
  const std::vector<double> values(product(extents), is_float(tensor.dtype) ? NAN : 0);
  const Tensor blank = Tensor::from_doubles(tensor.dtype, extents, values);
  while (tensor.extents[0] < length) append(name, blank, 0);
}

void GrowingTensors::extend_stacks(std::int64_t length) {
  for (const auto& [name, tensor] : tensors_) extend_stack(name, length);
}

void GrowingTensors::spill() {
  for (auto& [name, tensor] : tensors_) {
    if (tensor.rows.empty() || tensor.rows[0].empty()) continue;
    tensor.blocks.push_back({scratch_bytes_, std::ssize(tensor.rows[0])});
    for (std::string& row : tensor.rows) {
      std::fwrite(row.data(), 1, row.size(), scratch_.get());
      scratch_bytes_ += std::ssize(row);
      row.clear();
    }
  }
  gathered_bytes_ = 0;
  if (std::fflush(scratch_.get()) != 0 || std::ferror(scratch_.get()) != 0) {
    invalid("cannot write in {}: {}", quote(directory_), std::strerror(errno));
  }
}

void GrowingTensors::write(const Growing& tensor, OutputFile& file) const {
  const NpyStrings format = tensor.strings ? NpyStrings::that_hold(*tensor.strings) : NpyStrings();
  file.write(tensor.strings ? format.header(tensor.extents)
                            : npy_header(tensor.dtype, tensor.extents));
  const auto write_elements = [&](const std::string& bytes) {
    if (!tensor.strings) return file.write(bytes);
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(StringCode)) {
      StringCode code = 0;
      std::memcpy(&code, &bytes[at], sizeof code);
      file.write(format.encode(tensor.strings->at(code)));
    }
  };
  std::string stretch;
  for (std::int64_t row = 0; row < std::ssize(tensor.rows); ++row) {
    for (const auto& [offset, size] : tensor.blocks) {
      stretch.resize(size);
      if (pread(fileno(scratch_.get()), stretch.data(), size, offset + row * size) != size) {
        invalid("cannot read back from {}: {}", quote(directory_), std::strerror(errno));
      }
      write_elements(stretch);
    }
    write_elements(tensor.rows[row]);
  }
}

void GrowingTensors::save() {
  OutputFolder folder(directory_);
  std::vector<IndexEntry> index;
  for (const auto& [name, tensor] : tensors_) {
    index.push_back({name, Structure::tensor, {npy_name(name)}});
    write(tensor, folder.open(npy_name(name)));
  }
  commit_tensors(folder, index, /*with_index=*/false);
}

}  // namespace nnc
