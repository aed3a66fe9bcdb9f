// ONNX's Gradient operator names a part of the graph around it, from `xs` and `zs` to `y`, and
// takes values for that part's inputs. With a copy of the part as its `body`, it is a node like any
// other.
#pragma once

#include <onnx/onnx_pb.h>

#include "core/options.h"

namespace nnc::importer {

void add_gradient_bodies(onnx::GraphProto& graph, const Limits& limits);

}  // namespace nnc::importer
