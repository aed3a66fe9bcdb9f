// What the nodes of a GraphProto depend on, and an order in which they can run.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/ir/graph.h"

namespace nnc::importer {

using Names = std::vector<std::string>;
using NameSet = std::unordered_set<std::string_view>;

// Calls `visit` with the name and the message of each, dense or sparse.
template <class Visit>
void for_each_initializer(const onnx::GraphProto& graph, const Visit& visit) {
  for (const auto& tensor : graph.initializer()) visit(tensor.name(), tensor);
  for (const auto& sparse : graph.sparse_initializer()) visit(sparse.values().name(), sparse);
}

NameSet initializer_names(const onnx::GraphProto& graph);
// The names that a graph gives a value itself, and the empty one.
NameSet defined_names(const onnx::GraphProto& graph);

// A node without a name goes by that of its first output.
Origin origin_of(const onnx::NodeProto& node);

// Finds what nodes capture. It remembers, since each level of nesting asks about all those below
// it, so it must not outlive the nodes.
class CaptureFinder {
 public:
  // The outer values that the node's subgraphs use, each once.
  Names captures_of(const onnx::NodeProto& node);
  Names dependencies_of(const onnx::NodeProto& node);  // those, after its inputs

 private:
  std::unordered_map<const onnx::NodeProto*, Names> found_;
};

// The file's own order wherever that works. A cycle is an error.
std::vector<const onnx::NodeProto*> execution_order(const onnx::GraphProto& graph,
                                                    CaptureFinder& finder);
std::vector<const onnx::NodeProto*> execution_order(const onnx::GraphProto& graph);

}  // namespace nnc::importer
