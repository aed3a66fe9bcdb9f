// Turns a GraphProto into an untyped Graph: resolves names, and gives each node to its operator's
// row or to its function.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "importers/onnx/functions.h"
#include "importers/onnx/node_order.h"
#include "importers/onnx/operator.h"
#include "importers/onnx/packed_tables.h"
#include "importers/onnx/tensor_proto.h"

namespace nnc::importer {

class GraphImporter {
 public:
  GraphImporter(const Limits& limits, ExternalFiles& files, const FileContents& model = {});

  // `function` must outlive the importer.
  void add_function(const onnx::FunctionProto& function);
  // The graph takes `inputs`, and its other initializers are constants.
  Graph import_graph(const onnx::GraphProto& proto, const Names& inputs, const Opsets& opsets);

  TensorReader& tensors() { return tensors_; }
  // One message for each operator and reason.
  std::vector<std::string> refusals() const;
  std::vector<Subgraph> function_bodies() const;

 private:
  struct Scope {
    const Opsets& opsets;
    Graph graph{};
    std::unordered_map<std::string, Value*> values{};
    PackedTables packed_tables{};

    void define(const std::string& name, Value* value);
    Value* find(const std::string& name) const;  // null for the empty name
  };
  struct FunctionBody {
    Subgraph graph;
    std::int64_t node_count;
  };
  struct Refusal {
    std::string first_node;
    int count = 0;
  };

  void import_node(const onnx::NodeProto& node, Scope& scope);
  NodeReader read_node(const onnx::NodeProto& node, const Names& captures, const Scope& scope);
  SourceAttribute::Value read_attribute(const onnx::AttributeProto& attribute,
                                        const Names& captures, const Opsets& opsets);
  Subgraph import_nested(const onnx::GraphProto& proto, const Names& captures,
                         const Opsets& opsets);

  // The expansion of each takes the node's inputs, and gives the outputs that the node names.
  Translation translate(const onnx::NodeProto& node, NodeReader& reader, const Opsets& opsets);
  Translation call_function(const onnx::FunctionProto& function, const onnx::NodeProto& node,
                            const Opsets& opsets);
  Translation refuse(const onnx::NodeProto& node, const Error& error);

  void count_nodes(std::int64_t count);

  Limits limits_;
  TensorReader tensors_;
  CaptureFinder finder_;
  std::map<std::string, const onnx::FunctionProto*> functions_;
  std::set<const onnx::FunctionProto*> active_functions_;
  std::map<std::string, FunctionBody> bodies_;  // by call, so that equal calls share one
  std::map<std::pair<std::string, std::string>, Refusal> refusals_;  // by operator and reason
  std::int64_t nesting_ = 0;
  std::int64_t node_count_ = 0;
};

}  // namespace nnc::importer
