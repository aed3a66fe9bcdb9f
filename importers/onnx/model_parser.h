// Parses a model, but leaves the elements of its large tensors where they lie in the file.
#pragma once

#include <onnx/onnx_pb.h>

#include "importers/files.h"

namespace nnc::importer {

// False if the bytes are no model. `model` then holds what came before the fault.
bool parse_without_weights(const FileContents& file, onnx::ModelProto& model);

// The bytes of a tensor's elements, if they were left in `file`.
std::optional<FileContents> left_in_file(const onnx::TensorProto& tensor, const FileContents& file);

}  // namespace nnc::importer
