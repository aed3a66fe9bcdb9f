// ONNX models. Protobuf and the differences between opsets end here.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"
#include "importers/files.h"

namespace nnc::importer {

Model read_onnx(const FileContents& file, ExternalFiles& beside, const Limits& limits);
std::string onnx_manual();

using Weights = std::map<std::string, Tensor>;
std::string rewrite_onnx(const FileContents& file, ExternalFiles& beside, const Weights& weights);

}  // namespace nnc::importer
