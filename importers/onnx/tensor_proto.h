// Tensors and types, to and from their Protobuf messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <set>

#include "core/ir/graph.h"
#include "core/options.h"
#include "importers/files.h"

namespace nnc::importer {

// Far past the default nesting of graphs, so that the limit is what gets named, yet safe on a
// stack.
inline constexpr int kDeepestMessage = 1500;

class TensorReader {
 public:
  // `model` is the file that the messages were parsed from, if their elements were left there.
  TensorReader(const Limits& limits, ExternalFiles& files, FileContents model = {})
      : max_bytes_(limits.max_memory), files_(files), model_(std::move(model)) {}

  // Has the next reading of these 4-bit elements give their bytes, along a last axis half as long.
  void keep_packed(const onnx::TensorProto& proto) { kept_packed_.insert(&proto); }
  Tensor read(const onnx::TensorProto& proto);
  Tensor read(const onnx::SparseTensorProto& proto);

 private:
  // The number of elements, which must fit in memory.
  std::int64_t checked_size(DType dtype, const Extents& extents) const;
  Tensor read_external(const onnx::TensorProto& proto, DType dtype, const Extents& extents);

  std::int64_t max_bytes_;
  ExternalFiles& files_;
  FileContents model_;
  std::set<const onnx::TensorProto*> kept_packed_;
};

void write_tensor(const Tensor& tensor, onnx::TensorProto& proto);

// ONNX's TensorProto.DataType for it.
int dtype_code(DType dtype);
Declaration to_declaration(const std::string& name, const onnx::TypeProto& type);

// Says what the bytes are, given that they are not `what`: "an ONNX model".
[[noreturn]] void refuse_message(std::string_view bytes, std::string_view what);
void parse_message(const FileContents& file, google::protobuf::MessageLite& message,
                   std::string_view what);

}  // namespace nnc::importer
