// The constants of a model, which lie in its .bin.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "importers/files.h"
#include "runtime/tensor.h"

namespace nnc::openvino {

class WeightFile {
 public:
  // The .bin is opened only once a constant needs it.
  WeightFile(const importer::FileContents& model, importer::ExternalFiles& beside);

  Tensor read(DType dtype, const Extents& extents, std::int64_t offset, std::int64_t size);

 private:
  const importer::FileContents& file();

  importer::ExternalFiles& beside_;
  std::optional<importer::FileContents> file_;
  // Equal constants are stored once. The key is their type, offset and number of elements.
  std::map<std::tuple<DType, std::int64_t, std::int64_t>, Tensor> known_;
  std::int64_t bytes_read_ = 0;
};

}  // namespace nnc::openvino
