// Functions, both a model's own and those that ONNX's standard gives as the meaning of an operator.
// A call of either becomes a plain GraphProto. ONNX's schemas take long to register, so a model
// that needs none does not wait for them.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/builder/expr.h"

namespace nnc::importer {

using Opsets = std::map<std::string, std::int64_t>;  // by domain

// The default domain, which files also spell "ai.onnx", is the empty one.
std::string canonical_domain(const std::string& domain);
// "Conv", "ai.onnx.ml.Scaler"
std::string qualified_name(const std::string& domain, const std::string& op_type);
// Adds a model's or a function's imports to `opsets`.
Opsets with_imports(Opsets opsets,
                    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

// The function's body for one call. It has the inputs and outputs that the call does not omit, and
// the call's attributes, or else the defaults, in place of references.
onnx::GraphProto instantiate(const onnx::FunctionProto& function, const onnx::NodeProto& call);

// Whether the standard defines the node's operator by a function. If so, the node is checked
// against its schema.
bool has_standard_function(const onnx::NodeProto& node, std::int64_t opset);
// That function, which may depend on the types of the inputs.
onnx::FunctionProto standard_function(const onnx::NodeProto& node, std::int64_t opset,
                                      const Exprs& inputs);

// The element type of each output that the node names, if each is that of one of the inputs and the
// node passes no graph, whose types would be fixed. The body can then run in wider types.
std::optional<std::vector<DType>> result_dtypes(const onnx::NodeProto& node, std::int64_t opset,
                                                const Exprs& inputs);

// Why nnc does not run this operator, which has neither a row nor a function.
std::string_view refusal_reason(std::string_view qualified_name);

}  // namespace nnc::importer
