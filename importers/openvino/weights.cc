#include "importers/openvino/weights.h"

#include <filesystem>

#include "importers/openvino/importer.h"
#include "importers/raw_tensor.h"

namespace nnc::openvino {
namespace {

// Bytes are shared by constants of different types at most, so this is more than any real file
// asks.
constexpr std::int64_t kMostReadsOfEachByte = 16;

}  // namespace

WeightFile::WeightFile(const importer::FileContents& model, importer::ExternalFiles& beside)
    : beside_(beside) {
  const std::size_t mark = model.bytes.find(kWeightsMark);
  if (mark == std::string_view::npos) return;
  const auto copy =
      std::make_shared<const std::string>(model.bytes.substr(mark + kWeightsMark.size()));
  file_ = {*copy, copy};
}

const importer::FileContents& WeightFile::file() {
  if (file_) return *file_;
  const std::vector<std::string> paths = beside_.paths();
  if (paths.empty()) invalid("its weights are in a .bin file, so it must be loaded from its path");
  const std::string name = std::filesystem::path(paths[0]).filename().replace_extension(".bin");
  return file_.emplace(about("the weights " + quote(name), [&] { return beside_.open(name); }));
}

Tensor WeightFile::read(DType dtype, const Extents& extents, std::int64_t offset,
                        std::int64_t size) {
  const std::int64_t count = product(extents);
  if (count == 0) return {dtype, extents};
  const std::int64_t needed = ceil_div(Dim(count) * bit_width(dtype), 8).value();
  if (size != needed)
    invalid("its size is {} bytes, but {}{} takes {}", size, dtype, to_string(extents), needed);
  const std::int64_t length = std::ssize(file().bytes);
  if (offset < 0 || size > length || offset > length - size) {
    invalid("its {} bytes at offset {} lie outside the .bin file, which has {}", size, offset,
            length);
  }
  const auto [known, is_new] = known_.try_emplace({dtype, offset, count});
  if (is_new) {
    bytes_read_ += size;
    if (bytes_read_ > kMostReadsOfEachByte * length)
      invalid("the constants overlap, and cover the .bin file over {} times", kMostReadsOfEachByte);
    known->second = importer::raw_tensor(dtype, {count}, file().part(offset, size));
  }
  return known->second.reshaped(extents).twin();
}

}  // namespace nnc::openvino
